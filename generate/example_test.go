package generate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/generate"
)

func Example() {
	ctx := context.Background()
	model, err := generate.Open(ctx, "smollm2-int8", qcompile.Options{})
	if err != nil {
		log.Fatal(err)
	}
	prompt, err := model.Chat(generate.Message{Role: "user", Content: "Why is the sky blue?"})
	if err != nil {
		log.Fatal(err)
	}
	for token, err := range model.Generate(ctx, prompt, generate.Options{MaxTokens: 100}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(token.Text)
	}
}
