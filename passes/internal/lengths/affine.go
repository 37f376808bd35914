package lengths

import "fmt"

// maxRank is the most axes that a formula can tell apart.
const maxRank = 6

// maxTerm bounds the numbers in an affine form, which keeps arithmetic on them far from overflow.
const maxTerm = 1 << 30

// An Affine is an integer that depends on the lengths of a run, and on where an element is in its tensor.
type Affine struct {
	Constant     int
	Past, Tokens int // the factors of the numbers of earlier tokens and of new ones
	Held, Added  int // and those of the numbers of the encoder's rows that earlier runs and this one give
	// Index has the factor of the element's index along each axis, from the last, as axes line up in broadcasting.
	Index [maxRank]int
}

// The lengths, and the position of each element along the last axis.
var (
	Past      = Affine{Past: 1}
	anyTokens = Affine{Tokens: 1}
	Held      = Affine{Held: 1}
	Added     = Affine{Added: 1}
	column    = Affine{Index: [maxRank]int{1}}
)

// Number returns a constant.
func Number(n int) Affine { return Affine{Constant: n} }

// Plus returns a + b*factor.
func (a Affine) Plus(b Affine, factor int) Affine {
	a.Constant += b.Constant * factor
	a.Past += b.Past * factor
	a.Tokens += b.Tokens * factor
	a.Held += b.Held * factor
	a.Added += b.Added * factor
	for i := range a.Index {
		a.Index[i] += b.Index[i] * factor
	}
	return a
}

// IsConstant reports whether a depends on nothing.
func (a Affine) IsConstant() bool { return a == Number(a.Constant) }

// IsUniform reports whether a is the same for all elements.
func (a Affine) IsUniform() bool { return a.Index == [maxRank]int{} }

func (a Affine) isSmall() bool {
	for _, term := range append(a.Index[:], a.Constant, a.Past, a.Tokens, a.Held, a.Added) {
		if term < -maxTerm || term > maxTerm {
			return false
		}
	}
	return true
}

// complement returns the form that is not negative just where a is negative.
func (a Affine) complement() Affine { return Number(-1).Plus(a, -1) }

// neverNegative reports whether a is known to be at least 0 in every run. A run has at least one new token.
func (a Affine) neverNegative() bool {
	return a.IsUniform() && min(a.Past, a.Tokens, a.Held, a.Added) >= 0 && a.Constant+a.Tokens >= 0
}

// symbol names a uniform form.
func (a Affine) symbol() string {
	return fmt.Sprintf("%dpast%+dtokens%+dheld%+dadded%+d", a.Past, a.Tokens, a.Held, a.Added, a.Constant)
}
