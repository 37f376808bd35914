package lengths

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decodertest"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func parseForOneToken(t *testing.T, text string) (*graph.Graph, *decoding.Ports, map[string]*graph.Value) {
	g := decodertest.Parse(t, strings.ReplaceAll(text, "[b,t]", "[1,1]"))
	ports, err := decoding.Find(g.Inputs(), g.Outputs())
	if err != nil {
		t.Fatal(err)
	}
	named := map[string]*graph.Value{}
	for n := range g.Nodes() {
		named[n.Name()] = n.Output(0)
	}
	return g, ports, named
}

// Whatever table is made of a random value, its rows must end in those of each run.
func TestTablesEndInTheValueOfEveryRun(t *testing.T) {
	const most = 9
	r, checked := rand.New(rand.NewPCG(3, 4)), 0
	for range 1500 {
		g, ports, named := parseForOneToken(t, seeds)
		pool := []*graph.Value{named["tokens"], named["past"], named["total"], named["keys"], named["ahead"], named["ahead"]}
		for range 1 + r.IntN(4) {
			if v := grow(r, g, pool); v != nil {
				pool = append(pool, v, v, v)
			}
		}
		v := pool[len(pool)-1]
		g.SetOutputs(graph.Output{Name: "v", Value: v})
		g.Prune()
		table := Analyze(t.Context(), g, ports).ByDistance(most).Of(v)
		if table == nil {
			continue
		}
		session, err := runtime.NewSession(t.Context(), g, runtime.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for _, keys := range []int{1, 2, 5, most} {
			past := decoding.Past{"past.0": tensor.New(tensor.Float32, 1, 1, keys-1, 1)}
			outputs, err := session.Run(t.Context(), ports.Inputs([]int{0}, past))
			if err != nil {
				continue
			}
			var want []int
			for row := range slices.Chunk(table.Const().Ints(), most) {
				want = append(want, row[most-keys:]...)
			}
			if got := outputs["v"].Ints(); !slices.Equal(got, want) {
				t.Fatalf("%d keys give %v, but the table has %v in\n%v", keys, got, want, g)
			}
			checked++
		}
	}
	if checked < 1000 {
		t.Errorf("only %d runs were checked", checked)
	}
}

func TestAScatteredMaskIsIdleIfBothItsPartsAre(t *testing.T) {
	for update, want := range map[string]bool{"0": true, "-1": false} {
		g, ports, named := parseForOneToken(t, strings.Replace(seeds, "return", `
			later = Greater(ahead, int64[] {0})
			row = Where(later, -3e38, 0)
			causal = Unsqueeze(row, [0, 1])
			mask = ScatterND(causal, int64[1,4] {0, 0, 0, 0}, float32[1] {`+update+`})
			return`, 1))
		a := Analyze(t.Context(), g, ports)
		if got := a.Idle(named["mask"], a.Total); got != want || a.Idle(named["causal"], Held) {
			t.Errorf("with an update of %s, Idle is %v", update, got)
		}
	}
}
