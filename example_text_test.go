package qcompile_test

import (
	"context"
	"fmt"
	"log"

	"github.com/qcompile/qcompile"
)

func ExampleTextModel_Embed() {
	ctx := context.Background()
	encoder, err := qcompile.OpenText(ctx, "minilm-int8", qcompile.TextOptions{Pooling: "mean", Normalize: true})
	if err != nil {
		log.Fatal(err)
	}
	vectors, err := encoder.Embed(ctx, []string{"A train has crashed.", "Café crème à São Paulo"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(vectors[0])
}
