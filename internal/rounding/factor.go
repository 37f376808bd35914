package rounding

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/qcompile/qcompile/kernels/gemm"
)

// A factor is a block's second moments H as M·D·Mᵀ, with M unit upper triangular and D diagonal.
//
// If e is the error of a row, that of its product has the power e·H·eᵀ = Σₖ Dₖ·(eₖ + Σⱼ eⱼ·Mⱼₖ)², over j < k. So column
// k is best rounded to its weight plus the inner sum, and then costs Dₖ times the square of its own rounding error.
type factor struct {
	columns []int     // in the order of rounding, in which the members of each safe group are adjacent
	cost    []float32 // D, in units
	unit    float64
	runs    []feedback // nil if M is the identity
}

// feedback is the columns of M for one run.
type feedback struct {
	earlier *gemm.Weights[float32] // the rows of the runs before it, if any
	own     [run]strip             // by row
}

// Damping keeps rounding from relying on what the vectors show only by chance.
const (
	// ridge is the share of the mean variance that each column gets, so that none is taken to be dead.
	ridge = 0.01
	// meanRidge is the same for the mean's square, so that no column is taken to be constant.
	meanRidge = 1e-4
	// doubt, over the number of vectors, adds to both shares.
	doubt = 2
	// shrinkage, times the columns for each vector, is the weight of the variances against the whole covariance.
	shrinkage = 1
)

// plainFactors returns those of vectors whose elements are independent and alike.
func plainFactors(columns int) (factors []factor) {
	for _, own := range deal(columns) {
		f := factor{cost: slices.Repeat([]float32{1}, len(own)), unit: 1}
		for _, k := range roundingOrder(make([]float64, len(own))) {
			f.columns = append(f.columns, own[k])
		}
		factors = append(factors, f)
	}
	return factors
}

// roundingOrder returns the order for columns of the given powers. The strongest groups of eight come first, while most
// columns are left to make up for them. Smaller groups nest in those, so one order serves for all sizes.
func roundingOrder(powers []float64) []int {
	const widest = run / 2
	order, strength := make([]int, len(powers)), make([]float64, len(powers)/widest)
	for k, power := range powers {
		order[k] = k
		strength[gemm.GroupOf(k, widest)] += power
	}
	slices.SortStableFunc(order, func(j, k int) int {
		a, b := gemm.GroupOf(j, widest), gemm.GroupOf(k, widest)
		return cmp.Or(cmp.Compare(strength[b], strength[a]), cmp.Compare(a, b))
	})
	return order
}

// factor returns b's. It counts the mean's error too, since not every layer has a bias that could cancel it.
func (m *Moments) factor(b *block) factor {
	n, count := len(b.columns), float64(m.count)
	mean, drift, powers := make([]float64, n), make([]float64, n), make([]float64, n)
	covariance := func(i, j int) float64 { return b.product(i, j)/count - drift[i]*drift[j] }
	var floor, present float64
	for i, k := range b.columns {
		if k < m.columns {
			mean[i], drift[i] = m.means[b.first+k], float64(m.sum[b.first+k])/count
			powers[i] = max(covariance(i, i), 0)
			floor += (ridge+doubt/count)*powers[i] + (meanRidge+doubt/count)*mean[i]*mean[i]
			present++
		}
	}
	f := factor{cost: slices.Repeat([]float32{1}, n)}
	order := roundingOrder(powers)
	for _, i := range order {
		f.columns = append(f.columns, b.columns[i])
	}
	floor /= present
	if !(floor > 0 && floor <= math.MaxFloat64) { // nothing but zeros, or sums that overflowed
		return f
	}

	// Cholesky's factor of H with its columns reversed is M·√D, reversed.
	slices.Reverse(order)
	trust := count / (count + shrinkage*present)
	h := blas64.Symmetric{Uplo: blas.Upper, N: n, Stride: n, Data: make([]float64, n*n)}
	for row, i := range order {
		h.Data[row*n+row] = (powers[i]+mean[i]*mean[i])/floor + 1
		for column := row + 1; column < n; column++ {
			j := order[column]
			h.Data[row*n+column] = trust * (covariance(i, j) + mean[i]*mean[j]) / floor
		}
	}
	f.unit = floor
	if u, ok := lapack64.Potrf(h); ok {
		f.set(func(j, k int) float64 { return u.Data[(n-1-k)*n+n-1-j] })
	}
	return f
}

// set fills in M and D from the elements of M·√D.
func (f *factor) set(root func(j, k int) float64) {
	n := len(f.columns)
	f.runs = make([]feedback, n/run)
	earlier := gemm.Matrix[float32]{Data: make([]float32, run*n), Stride: n}
	for i := range f.runs {
		first, r := i*run, &f.runs[i]
		for k := range run {
			pivot := root(first+k, first+k)
			f.cost[first+k] = float32(pivot * pivot)
			for j := range first {
				earlier.Data[k*n+j] = float32(root(j, first+k) / pivot)
			}
			for j := range k {
				r.own[j][k] = float32(root(first+j, first+k) / pivot)
			}
		}
		if first > 0 {
			r.earlier = gemm.PackFloat(earlier, gemm.NK, run, first)
		}
	}
}
