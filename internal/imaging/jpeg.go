package imaging

import "image/jpeg"

func decodeJPEG(file []byte) (*Image, error) { return decodeWith(jpeg.Decode)(file) }
