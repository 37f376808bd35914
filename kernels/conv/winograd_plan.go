package conv

import "github.com/qcompile/qcompile/kernels/gemm"

// A winogradPlan cuts each line of tiles into segments. A task takes a few segments and a few strips.
type winogradPlan struct {
	space
	filter       *Filter[uint8]
	weights      *winogradWeights
	across, down int // the tiles of an image
	length       int // tiles in a segment
	shares       int // into which the segments are cut
	strips       int // in a task
	pointPitch   int // int16 from one point of a transformed tile to the next
}

func newWinogradPlan(f *Filter[uint8], w *winogradWeights, s space, workers int) *winogradPlan {
	p := &winogradPlan{space: s, filter: f, weights: w, pointPitch: roundUp(s.channels, wordLanes)}
	p.across, p.down = ceilDiv(s.x.out, tileSize), ceilDiv(s.y.out, tileSize)
	p.length = ceilDiv(p.across, ceilDiv(p.across, segmentTiles))
	// Weights that stay in cache are best met by few tiles, which stay there too. Others should be fetched seldom.
	tiles := fewTiles
	all := gemm.WordLayout(points*f.shape.Outputs, s.channels, f.kernels)
	if all.Bytes() > 512<<10 {
		tiles = manyTiles
	}
	work := int64(s.batch*p.down*p.across) * int64(all.Work())
	tasks := gemm.TaskCount(work, workers)
	p.shares = ceilDiv(p.allSegments(), max(1, tiles/p.length))
	// Each cut between strips repeats the input transform, which is small beside the products of one strip.
	p.strips = ceilDiv(len(w.strips), ceilDiv(tasks, p.shares))
	for p.Tasks()%min(max(workers, 1), tasks) != 0 && p.shares < p.allSegments() {
		p.shares++
	}
	return p
}

func (p *winogradPlan) allSegments() int { return p.batch * p.down * ceilDiv(p.across, p.length) }
func (p *winogradPlan) stripGroups() int { return ceilDiv(len(p.weights.strips), p.strips) }
func (p *winogradPlan) Tasks() int       { return p.shares * p.stripGroups() }
func (p *winogradPlan) maxTiles() int    { return ceilDiv(p.allSegments(), p.shares) * p.length }
func (p *winogradPlan) Name() string     { return "winograd_" + p.weights.strips[0][0].layout.Name() }

// These are sizes in elements. The odd cache line keeps the rows of a product out of each other's cache sets.
func (p *winogradPlan) linePitch() int {
	return roundUp((tileSize*p.length+2)*p.channels, 2*wordLanes) + wordLanes
}
func (p *winogradPlan) tilePitch() int { return points*p.pointPitch + wordLanes }

const (
	productPitch = points*stripCols + widestLanes
	halfSize     = chunkTiles * tileSize * tileSpan * stripCols
	sumsSize     = chunkTiles * tileSize * stripCols
)

func (p *winogradPlan) ScratchBytes() int {
	tiles, lines := p.maxTiles(), tileSpan*p.linePitch()
	return gemm.Room[uint8](p.channels) + gemm.Room[uint8](lines) + gemm.Room[int16](lines) +
		gemm.Room[int16](tiles*p.tilePitch()) + gemm.Room[int32](tiles*productPitch) +
		gemm.Room[int32](halfSize+sumsSize) + gemm.Room[int16](p.filterRoom())
}

// filterRoom returns the elements that transforming a block of the filter takes. The first block is the largest.
func (p *winogradPlan) filterRoom() int {
	if p.weights.kept {
		return 0
	}
	return (tileSpan + halfPlanes) * p.weights.strips[0][0].pitch
}

// A segment is some adjacent tiles. Its position is that of its first output.
type segment struct{ image, y, x, tiles int }

func (p *winogradPlan) segment(i int) segment {
	perLine := ceilDiv(p.across, p.length)
	line, first := i/perLine, i%perLine*p.length
	return segment{line / p.down, line % p.down * tileSize, first * tileSize, min(p.length, p.across-first)}
}

func (p *winogradPlan) Run(task int, x []uint8, out *gemm.Output, scratch []byte) {
	reader, scratch := newLineReader(p.filter, &p.space, 1, x, out, scratch)
	lines, scratch := gemm.Carve[uint8](scratch, tileSpan*p.linePitch())
	columns, scratch := gemm.Carve[int16](scratch, tileSpan*p.linePitch())
	inputs, scratch := gemm.Carve[int16](scratch, p.maxTiles()*p.tilePitch())
	products, scratch := gemm.Carve[int32](scratch, p.maxTiles()*productPitch)
	sums, scratch := gemm.Carve[int32](scratch, halfSize+sumsSize)
	room, _ := gemm.Carve[int16](scratch, p.filterRoom())

	share, firstStrip := task/p.stripGroups(), task%p.stripGroups()*p.strips
	first, end, tiles := share*p.allSegments()/p.shares, (share+1)*p.allSegments()/p.shares, 0
	for i := first; i < end; i++ {
		s := p.segment(i)
		p.transformInput(inputs[tiles*p.tilePitch():], &reader, s, lines, columns)
		tiles += s.tiles
	}
	for strip := firstStrip; strip < min(firstStrip+p.strips, len(p.weights.strips)); strip++ {
		cols := min(stripCols, len(p.weights.bias)-strip*stripCols)
		for i := range p.weights.strips[strip] {
			p.multiply(products, inputs, room, &p.weights.strips[strip][i], tiles, cols)
		}
		for i, done := first, 0; i < end; i++ {
			s := p.segment(i)
			p.transformOutput(products[done*productPitch:], sums, s, strip*stripCols, cols, out)
			done += s.tiles
		}
	}
}

// multiply takes a block of the filter into the products, [tile][point][cols], of so many transformed tiles.
func (p *winogradPlan) multiply(products []int32, inputs, room []int16, b *filterBlock, tiles, cols int) {
	r := p.filter.routines
	if !p.weights.kept {
		b.transformColumns(r, room[tileSpan*b.pitch:])
	}
	for row := range tileSpan {
		planes := room
		if p.weights.kept {
			planes = b.points[row*tileSpan*b.pitch:]
		} else {
			b.transformRow(r, planes, room[tileSpan*b.pitch:], row)
		}
		for i := range tileSpan {
			point := row*tileSpan + i
			a := gemm.Matrix[int16]{Data: inputs[point*p.pointPitch+b.channel:], Stride: p.tilePitch()}
			dst := gemm.Matrix[int32]{Data: products[point*cols+b.col:], Stride: productPitch}
			gemm.Accumulate(&b.layout, planes[i*b.pitch:], dst, a, tiles, b.channel > 0)
		}
	}
}

// transformInput writes a segment's tiles as [tile][point][channel]. It first transforms all columns of pixels, which
// neighbouring tiles share, and then each tile's rows.
func (p *winogradPlan) transformInput(dst []int16, in *lineReader[uint8], s segment, lines []uint8, columns []int16) {
	r, pitch, pixels := p.filter.routines, p.linePitch(), tileSize*s.tiles+2
	for i := range tileSpan {
		in.read(lines[i*pitch:], s.image, p.y.source(s.y, i), p.x.source(s.x, 0), pixels)
	}
	r.inputBytes(transformArgs{
		dst: address(columns), dstStep: 2 * pitch, src: address(lines), srcStep: pitch,
		count: 1, width: pixels * p.channels,
	})
	for i := range tileSpan {
		r.input(transformArgs{
			dst: address(dst[i*tileSpan*p.pointPitch:]), dstStep: 2 * p.pointPitch, dstStride: 2 * p.tilePitch(),
			src: address(columns[i*pitch:]), srcStep: 2 * p.channels, srcStride: 2 * tileSize * p.channels,
			count: s.tiles, width: p.channels,
		})
	}
}

// transformOutput turns a segment's products, [tile][point][cols], into results from the first channel.
func (p *winogradPlan) transformOutput(products, scratch []int32, s segment, first, cols int, out *gemm.Output) {
	r, half, row := p.filter.routines, scratch[:halfSize], tileSpan*cols
	sums := gemm.Sums{Totals: p.weights.totals[first:]}
	sums.Data, sums.Stride = scratch[halfSize:], cols
	sums.Col, sums.Cols = first, min(cols, p.filter.shape.Outputs-first)
	for done := 0; done < s.tiles; done += chunkTiles {
		tiles, x := min(chunkTiles, s.tiles-done), s.x+done*tileSize
		r.output(transformArgs{
			dst: address(half), dstStep: 4 * row, dstStride: 4 * tileSize * row,
			src: address(products[done*productPitch:]), srcStep: 4 * row, srcStride: 4 * productPitch,
			count: tiles, width: row,
		})
		for i := range min(tileSize, p.y.out-s.y) {
			r.outputSums(transformArgs{
				dst: address(sums.Data), dstStep: 4 * cols, dstStride: 4 * tileSize * cols,
				src: address(half[i*row:]), srcStep: 4 * cols, srcStride: 4 * tileSize * row,
				count: tiles, width: cols, bias: address(p.weights.bias[first:]),
			})
			sums.Row, sums.Rows = (s.image*p.y.out+s.y+i)*p.x.out+x, min(tiles*tileSize, p.x.out-x)
			p.filter.kernels.Finish(&sums, out)
		}
	}
}
