package main

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/qcompile/qcompile"
)

// results is the number of documents in an answer.
const results = 10

// An index holds documents and their vectors. Its models are safe for concurrent use, so requests need no lock.
type index struct {
	encoder, reranker *qcompile.TextModel
	documents         []string
	vectors           [][]float32
}

func newIndex(ctx context.Context, folder, pooling string, documents []string) (*index, error) {
	encoder, err := qcompile.OpenText(ctx, folder, qcompile.TextOptions{Pooling: pooling, Normalize: true})
	if err != nil {
		return nil, err
	}
	vectors, err := encoder.Embed(ctx, documents)
	return &index{encoder: encoder, documents: documents, vectors: vectors}, err
}

type hit struct {
	Text  string  `json:"text"`
	Score float32 `json:"score"`
}

func (x *index) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.FormValue("q")
	if query == "" || !utf8.ValidString(query) {
		http.Error(w, "give a query in UTF-8, as ?q=QUERY", http.StatusBadRequest)
		return
	}
	hits, err := x.nearest(r.Context(), query)
	if err == nil && x.reranker != nil {
		hits, err = x.rerank(r.Context(), query, hits)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(hits) // fails only if the client has gone
}

// nearest returns the documents whose vectors have the greatest cosine with the query's.
func (x *index) nearest(ctx context.Context, query string) ([]hit, error) {
	wanted, err := x.encoder.Embed(ctx, []string{query})
	if err != nil {
		return nil, err
	}
	hits := make([]hit, len(x.documents))
	for i, vector := range x.vectors {
		hits[i].Text = x.documents[i]
		for j, v := range vector {
			hits[i].Score += v * wanted[0][j]
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(b.Score, a.Score) })
	return hits[:min(len(hits), results)], nil
}

func (x *index) rerank(ctx context.Context, query string, hits []hit) ([]hit, error) {
	var documents []string
	for _, h := range hits {
		documents = append(documents, h.Text)
	}
	matches, err := x.reranker.Rerank(ctx, query, documents)
	for i, match := range matches {
		hits[i] = hit{documents[match.Index], match.Score}
	}
	return hits, err
}
