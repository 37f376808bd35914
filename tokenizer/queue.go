package tokenizer

// A candidate is a merge's rank and then its place, so that the least is the one to make.
type candidate uint64

func newCandidate(rank, left int32) candidate { return candidate(rank)<<32 | candidate(left) }
func (c candidate) parts() (rank, left int32) { return int32(c >> 32), int32(c) }

// A mergeQueue is a binary heap. Package container/heap would allocate for each candidate.
type mergeQueue []candidate

func (q *mergeQueue) push(c candidate) {
	heap := append(*q, c)
	for i := len(heap) - 1; i > 0 && heap[i] < heap[(i-1)/2]; i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
	*q = heap
}

func (q *mergeQueue) pop() candidate {
	heap, least := *q, (*q)[0]
	heap[0] = heap[len(heap)-1]
	heap = heap[:len(heap)-1]
	for i, child := 0, 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1] < heap[child] {
			child++
		}
		if heap[i] <= heap[child] {
			break
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
	*q = heap
	return least
}
