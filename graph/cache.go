package graph

import "sync"

// A Cache lets the nodes of one session share what they derive from constants, such as packed weights. The zero Cache
// is empty and safe for concurrent use. A nil one shares nothing.
type Cache struct{ entries sync.Map }

// Shared returns what derive gives, and calls it only if no earlier call had an equal key. As with a context's keys,
// a package should use a type of its own.
func Shared[T any, K comparable](c *Cache, key K, derive func() T) T {
	if c == nil {
		return derive()
	}
	entry, _ := c.entries.LoadOrStore(key, sync.OnceValue(derive))
	return entry.(func() T)()
}
