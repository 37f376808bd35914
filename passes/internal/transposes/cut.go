package transposes

import "math"

// A network is a graph with capacities, in which to find a minimum cut.
type network struct {
	arcs    []arc   // arc i^1 is the reverse of arc i
	leaving [][]int // for each vertex, its arcs
	level   []int   // for each vertex, one more than its distance from the source, or 0 if it can't be reached
	next    []int   // for each vertex, the first of its arcs that may still lead to the sink
}

type arc struct {
	to   int
	room int64
}

const unlimited = math.MaxInt64

func newNetwork(vertices int) *network { return &network{leaving: make([][]int, vertices)} }

func (n *network) addVertex() int {
	n.leaving = append(n.leaving, nil)
	return len(n.leaving) - 1
}

func (n *network) addArc(from, to int, capacity int64) {
	n.leaving[from], n.leaving[to] = append(n.leaving[from], len(n.arcs)), append(n.leaving[to], len(n.arcs)+1)
	n.arcs = append(n.arcs, arc{to, capacity}, arc{from, 0})
}

// tie makes a cut pay cost, once, if it separates any of the vertices from another.
func (n *network) tie(vertices []int, cost int64) {
	in, out := n.addVertex(), n.addVertex()
	n.addArc(in, out, cost)
	for _, v := range vertices {
		n.addArc(v, in, unlimited)
		n.addArc(out, v, unlimited)
	}
}

// minCut returns, for each vertex, whether it is on the source's side of the cheapest cut that keeps that side
// smallest. It is Dinic's algorithm.
func (n *network) minCut(source, sink int) []bool {
	for n.survey(source); n.level[sink] > 0; n.survey(source) {
		for n.push(source, sink, unlimited) > 0 {
		}
	}
	reached := make([]bool, len(n.level))
	for v, level := range n.level {
		reached[v] = level > 0
	}
	return reached
}

func (n *network) survey(source int) {
	n.level, n.next = make([]int, len(n.leaving)), make([]int, len(n.leaving))
	n.level[source] = 1
	for queue := []int{source}; len(queue) > 0; queue = queue[1:] {
		for _, i := range n.leaving[queue[0]] {
			if a := n.arcs[i]; a.room > 0 && n.level[a.to] == 0 {
				n.level[a.to], queue = n.level[queue[0]]+1, append(queue, a.to)
			}
		}
	}
}

// push sends flow, up to a limit, along one shortest path to the sink, and returns how much.
func (n *network) push(from, sink int, limit int64) int64 {
	if from == sink {
		return limit
	}
	for ; n.next[from] < len(n.leaving[from]); n.next[from]++ {
		i := n.leaving[from][n.next[from]]
		if a := n.arcs[i]; a.room > 0 && n.level[a.to] == n.level[from]+1 {
			if flow := n.push(a.to, sink, min(limit, a.room)); flow > 0 {
				n.arcs[i].room -= flow
				n.arcs[i^1].room += flow
				return flow
			}
		}
	}
	return 0
}
