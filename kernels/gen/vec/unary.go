package main

import (
	"math"

	"github.com/qcompile/qcompile/kernels/gen/lanes"
)

var unaries = []lanes.Definition{
	unary("exp", vec.Exp),
	unary("log", vec.Log),
	unary("sigmoid", vec.Sigmoid),
	unary("tanh", vec.Tanh),
	unary("sin", vec.Sin),
	unary("cos", vec.Cos),
	unary("erf", vec.Erf),
	define("gelu", func(k *kernel) {
		dst, src := k.Slice("dst"), k.Slice("src")
		k.Each(k.Len("dst"), func(i at) { dst.Store(i, lanes.Gelu(func() vec { return src.Load(i) })) })
	}),
	unary("geluTanh", func(x vec) vec {
		const c = 2 * math.Sqrt2 / math.SqrtPi
		return gate(x, x.Mul(x).Polynomial(c, 0.044715*c).Mul(x))
	}),
	define("swish", func(k *kernel) {
		alpha := k.Scalar("alpha")
		each(k, func(x vec) vec { return gate(x, x.Mul(alpha)) })
	}),
	define("hardSigmoid", func(k *kernel) {
		alpha, beta := k.Scalar("alpha"), k.Scalar("beta")
		each(k, func(x vec) vec { return ramp(x, alpha, beta) })
	}),
	unary("hardSwish", func(x vec) vec { return x.Mul(ramp(x, 1.0/6, 0.5)) }),
	define("clamp", func(k *kernel) {
		lo, hi := k.Scalar("lo"), k.Scalar("hi")
		each(k, func(x vec) vec { return x.Clamp(lo, hi) })
	}),
	unary("sqrt", func(x vec) vec { return x.Op(lanes.Sqrt) }),
	unary("abs", vec.Abs),
	unary("neg", vec.Neg),
	unary("fromFloat16", converted),
	unary("toFloat16", converted),
}

func unary(name string, f func(x vec) vec) lanes.Definition {
	return define(name, func(k *kernel) { each(k, f) })
}

// each sets dst to f(src).
func each(k *kernel, f func(x vec) vec) {
	dst, src := k.Slice("dst"), k.Slice("src")
	k.Each(k.Len("dst"), func(i at) { dst.Store(i, f(src.Load(i))) })
}

// converted leaves all the work to the formats of the load and the store.
func converted(x vec) vec { return x }

// gate returns x * sigmoid(logit), where a sigmoid of 0 shuts out even an infinite x.
func gate(x, logit vec) vec { return logit.IfLess(lanes.LeastExponent, 0, x).Mul(logit.Sigmoid()) }

func ramp(x vec, alpha, beta lanes.Value) vec { return x.Mul(alpha).Add(beta).Clamp(0, 1) }
