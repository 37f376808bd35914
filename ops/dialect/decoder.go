package dialect

// SwishGate(gate, up) is Swish(gate) * up, for two float32 operands of one shape: the middle of a gated feed-forward
// layer. It has Swish's attribute alpha. ONNX's SwiGLU means the same, but is expanded so that the quantizer sees its
// product.
const SwishGate = "qcompile.SwishGate"
