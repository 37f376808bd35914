package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
)

// The encoder has a vector for each of the tokenizer's eight tokens. The reranker likes long documents.
const (
	encoder = `graph(input_ids: int64[batch,length], attention_mask: int64[batch,length]) {
		tokens = Gather(float32[8,16] {...}, input_ids)
		return tokens
	}`
	reranker = `graph(input_ids: int64[batch,length], attention_mask: float32[batch,length]) {
		logits = ReduceSum(attention_mask, int64[1] {1})
		return logits
	}`
)

func TestSearch(t *testing.T) {
	index, err := newIndex(t.Context(), folder(t, encoder), "mean", []string{"sleep", "The cats sleep", "the cat"})
	check(t, err)
	if best := search(t, index, "cat+the"); best.Text != "the cat" || best.Score < 0.999 {
		t.Errorf("the nearest is %+v, want the same words at a cosine of 1", best)
	}
	index.reranker, err = qcompile.OpenText(t.Context(), folder(t, reranker), qcompile.TextOptions{})
	check(t, err)
	if best := search(t, index, "cat+the"); best.Text != "The cats sleep" {
		t.Errorf("after reranking the best is %+v, want the longest", best)
	}
}

func search(t *testing.T, index *index, query string) hit {
	response := httptest.NewRecorder()
	index.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/search?q="+query, nil))
	var hits []hit
	check(t, json.Unmarshal(response.Body.Bytes(), &hits))
	return hits[0]
}

func folder(t *testing.T, model string) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata")))
	g, err := graph.Parse(ops.Standard(), model)
	check(t, err)
	check(t, (&models.Model{Graph: g}).Write(t.Context(), filepath.Join(dir, "model.onnx"), models.WriteOptions{}))
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
