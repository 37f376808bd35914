package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/qcompile/qcompile/tokenizer"
)

func Example() {
	tok, err := tokenizer.Read("testdata/llama3.json")
	if err != nil {
		log.Fatal(err)
	}
	encoding, err := tok.Encode("a warm café", tokenizer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	stream := tok.NewStream(tokenizer.DecodeOptions{SpecialTokens: true})
	for _, id := range encoding.IDs {
		text, err := stream.Add(id)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(text)
	}
	// Output: <s>a warm café
}
