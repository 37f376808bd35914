// Embed is a search service. It embeds each line of a file, and answers GET /search?q=QUERY with the nearest ones.
//
//	go run . -model minilm-int8 -documents lines.txt
//
// With -reranker, a cross-encoder then puts those in order.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/qcompile/qcompile"
)

func main() {
	model := flag.String("model", "", "the `folder` of an embedding model")
	pooling := flag.String("pooling", "", "mean or first, for a folder that doesn't say")
	reranker := flag.String("reranker", "", "the `folder` of a cross-encoder (optional)")
	file := flag.String("documents", "", "a `file` with one document on each line")
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	flag.Parse()
	if *model == "" || *file == "" {
		log.Fatal("usage: embed -model FOLDER -documents FILE")
	}
	text, err := os.ReadFile(*file)
	if err != nil {
		log.Fatal(err)
	}
	documents := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })

	ctx := context.Background()
	index, err := newIndex(ctx, *model, *pooling, documents)
	if err == nil && *reranker != "" {
		index.reranker, err = qcompile.OpenText(ctx, *reranker, qcompile.TextOptions{})
	}
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("GET /search", index)
	log.Printf("searching %d documents at http://%s/search?q=", len(documents), *address)
	log.Fatal((&http.Server{Addr: *address, ReadTimeout: time.Minute}).ListenAndServe())
}
