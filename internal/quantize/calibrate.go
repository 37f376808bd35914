package quantize

import (
	"context"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/runtime"
)

// Calibrate runs the float graph on the samples that are not held out, and returns the statistics of each value that a
// plan might quantize. It comes before [Balance], so the table depends on the source model and samples alone.
func Calibrate(ctx context.Context, net *Network, data *Data, engine Engine) (*calib.Table, error) {
	// A value is observed as one of the sites that read it does so: a layer, if any, since that knows its channels.
	type reading struct {
		site  *site
		input int
	}
	readers, keys := map[string]reading{}, map[reading]string{}
	for _, s := range net.sites {
		for _, i := range s.Inputs {
			if first, ok := readers[s.key(i)]; !ok || s.multiplies() && !first.site.multiplies() {
				readers[s.key(i)] = reading{s, i}
			}
		}
	}
	for key, r := range readers {
		if r.site.Role != graph.Clamp || !net.absorbs(r.site) {
			keys[r] = key
		}
	}
	table, maps := &calib.Table{}, net.featureMaps()
	w, err := net.watch(ctx, engine, func(s *site, e runtime.Event) {
		if s == nil {
			return
		}
		for _, i := range s.Inputs {
			key, observed := keys[reading{s, i}]
			switch output, carried := s.Carried[i]; {
			case !observed:
			case carried && e.Out[output] != nil:
				table.Stats(key).Observe(e.In[i])
				table.Stats(key).Observe(e.Out[output])
			case s.multiplies() && i == s.Inputs[0]:
				table.Stats(key).ObserveChannels(e.In[i], s.ChannelAxis)
			case maps[s.node.Input(i)]:
				table.Stats(key).ObserveChannels(e.In[i], 1)
			default:
				table.Stats(key).Observe(e.In[i])
			}
		}
	})
	if err != nil {
		return nil, err
	}
	table.Samples = data.count - data.holding
	return table, w.runSome(ctx, data, table.Samples, "calibrating")
}

// featureMaps returns the values that come from a convolution, directly or through cheap sites. Balancing a residual
// stream takes a range for each channel of all that is added to it.
func (net *Network) featureMaps() map[*graph.Value]bool {
	maps := map[*graph.Value]bool{}
	for _, s := range net.sites {
		passes := s.cheap() && slices.ContainsFunc(s.node.Inputs(), func(v *graph.Value) bool { return maps[v] })
		if y := s.node.Output(0); y != nil && y.Type().Rank() > 2 {
			maps[y] = passes || s.multiplies() && s.ChannelAxis == 1
		}
	}
	return maps
}
