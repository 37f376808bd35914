package lanes

// Lanes returns the number of lanes in one vector.
func (k *Kernel) Lanes() int { return k.m.lanes() }

// Tiles runs body over n lanes, a whole number of vectors, and uses n up. It takes as many vectors at a time as it can,
// from most down by halves, and moves the pointers on past them. Unlike [Kernel.Each], it needs no index.
func (k *Kernel) Tiles(n Int, most int, body func(i At), pointers ...Pointer) {
	for vectors := most; vectors > 0; vectors /= 2 {
		k.Repeat(n, vectors*k.m.lanes(), func() {
			body(At{vectors: vectors})
			for _, p := range pointers {
				p.Skip(vectors * k.m.lanes())
			}
		})
	}
}

// AddProduct sets the variable v to a*b + v, rounded once.
func (v Vec) AddProduct(a, b Vec) {
	left, right := a.spread(len(v.r)), b.spread(len(v.r))
	for j, sum := range v.r {
		x, y := left[j], right[j]
		v.k.do(func() { v.k.m.apply(MulAdd, sum.number, x.number, y.number, sum.number) }, sum, x, y)
	}
}
