package generate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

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

func ExampleModel_Transcribe() {
	ctx := context.Background()
	model, err := generate.Open(ctx, "whisper-tiny", qcompile.Options{})
	if err != nil {
		log.Fatal(err)
	}
	clip, err := os.Open("clip.wav")
	if err != nil {
		log.Fatal(err)
	}
	transcript, err := model.Transcribe(ctx, clip, generate.Options{})
	if err := errors.Join(err, clip.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(transcript.Language, transcript.Text)
}
