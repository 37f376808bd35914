package calib

import (
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/qcompile/qcompile/internal/imaging"
)

var (
	imageExtensions = []string{
		".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".dib", ".webp", ".tif", ".tiff", ".gif",
	}
	// unreadableExtensions are those of images that have no decoder here. To pass over them would lose samples.
	unreadableExtensions = []string{
		".avif", ".heic", ".heif", ".jxl", ".jp2", ".j2k", ".ppm", ".pgm", ".pbm", ".pnm", ".pfm", ".tga", ".pcx",
		".qoi", ".exr", ".hdr", ".psd", ".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw",
	}
)

// isImage goes by a file's extension or, if it has none, by its first bytes.
func isImage(fsys fs.FS, name string) bool {
	if path.Ext(name) != "" {
		return hasExtension(name, imageExtensions...) || hasExtension(name, unreadableExtensions...)
	}
	f, err := fsys.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f, imaging.HeadBytes))
	return imaging.Recognizes(head)
}

// checkReadable refuses the first image whose format has no decoder.
func checkReadable(images []string) error {
	for _, name := range images {
		if hasExtension(name, unreadableExtensions...) {
			const advice = "can't read this image format: convert it to " + imaging.Formats + ", or move it away"
			return &fs.PathError{Path: name, Err: errors.New(advice)}
		}
	}
	return nil
}
