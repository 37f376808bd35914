package qcompile_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

// The examples use a small classifier of 32x32 spectrograms.
const modelPath = "internal/demo/model.onnx"

func ExampleOpen() {
	ctx, pixels := context.Background(), make([]float32, 32*32)

	session, err := qcompile.Open(ctx, modelPath, qcompile.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := session.Run(ctx, map[string]*tensor.Tensor{"spectrogram": tensor.Of(pixels, 1, 1, 32, 32)})
	if err != nil {
		log.Fatal(err)
	}
	logits := tensor.Data[float32](outputs["logits"])

	fmt.Println(len(logits))
	// Output: 10
}

func ExampleOpenFS() {
	ctx, files := context.Background(), os.DirFS(filepath.Dir(modelPath))

	session, err := qcompile.OpenFS(ctx, files, "model.onnx", qcompile.Options{Threads: 1})
	if err != nil {
		log.Fatal(err)
	}
	for _, input := range session.Inputs() {
		fmt.Println(input.Name(), input.Type())
	}
	// Output: spectrogram float32[batch,1,32,32]
}

func ExampleOpenBytes() {
	ctx := context.Background()
	file, err := os.ReadFile(modelPath)
	if err != nil {
		log.Fatal(err)
	}
	session, err := qcompile.OpenBytes(ctx, file, qcompile.Options{})
	if err != nil {
		log.Fatal(err)
	}

	_, err = session.Run(ctx, map[string]*tensor.Tensor{"spectrogram": tensor.Of([]float32{1, 2, 3})})
	if bad, ok := errors.AsType[*runtime.InputError](err); ok {
		fmt.Println("bad request:", bad.Name)
	}
	// Output: bad request: spectrogram
}

func ExampleQuantize() {
	ctx, clips := context.Background(), make([][]float32, 8)
	for i := range clips {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		for range 32 * 32 {
			clips[i] = append(clips[i], random.Float32())
		}
	}
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	output := filepath.Join(folder, "int8.onnx")

	model, err := models.Read(modelPath, models.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	samples := func(yield func(calib.Sample, error) bool) {
		for _, clip := range clips {
			inputs := map[string]*tensor.Tensor{"spectrogram": tensor.Of(clip, 1, 1, 32, 32)}
			if !yield(calib.Sample{Inputs: inputs}, nil) {
				return
			}
		}
	}
	result, err := qcompile.Quantize(ctx, model, samples, qcompile.QuantizeOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*result.Summary.SQNR >= qcompile.DefaultMinSQNR)
	err = result.Model.Write(ctx, output, models.WriteOptions{})

	fmt.Println(err)
	// Output:
	// true
	// <nil>
}
