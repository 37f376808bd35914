module example.com/embed

go 1.26.0

require github.com/qcompile/qcompile v0.0.0

require (
	github.com/dlclark/regexp2/v2 v2.15.0 // indirect
	github.com/rivo/uniseg v0.4.7 // indirect
	github.com/tphakala/go-wav v1.1.1 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/image v0.49.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	gonum.org/v1/gonum v0.18.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/qcompile/qcompile => ../..
