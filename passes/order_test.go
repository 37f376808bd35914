package passes_test

import (
	"testing"

	"github.com/qcompile/qcompile/passes"
)

func TestCheckFindsBrokenOrders(t *testing.T) {
	a, b := passes.Pass{Name: "a"}, passes.Pass{Name: "b"}
	for _, c := range []struct {
		pipeline         passes.Pipeline
		before, cleansUp bool
	}{
		{passes.Pipeline{a, b}, true, true},
		{passes.Pipeline{b, a}, false, false},
		{passes.Pipeline{a, b, a}, true, false},
		{passes.Pipeline{b, a, b}, false, true},
		{passes.Pipeline{a}, false, false},
		{passes.Pipeline{b}, false, false},
	} {
		if err := c.pipeline.Check(passes.Order{First: a, Then: b}); (err == nil) != c.before {
			t.Errorf("%v: a before b gives %v", c.pipeline, err)
		}
		if err := c.pipeline.Check(passes.Order{First: a, Then: b, CleansUp: true}); (err == nil) != c.cleansUp {
			t.Errorf("%v: b after the last a gives %v", c.pipeline, err)
		}
	}
}
