//go:build !unix

package guard

import "testing"

func fenced(_ testing.TB, room, page int) []byte { return make([]byte, room+2*page) }
