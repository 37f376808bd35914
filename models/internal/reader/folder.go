package reader

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/qcompile/qcompile/models/internal/onnxpb"
)

// A Folder is where a model's external data is, and a record of what was read from there.
type Folder struct {
	// Open opens a regular file by a path that [fs.ValidPath] accepts, and must not follow a link to a file that is
	// not the model's. It is nil for a model that has no folder.
	Open func(name string) (fs.File, fs.FileInfo, error)

	Names  []string      // of the files that were read
	Files  []fs.FileInfo // of the same
	Pieces [][]byte      // in the order of reading

	spans map[span][]byte
	taken map[string]int64 // the bytes read from each file
}

type span struct {
	file           string
	offset, length int64
}

// read returns the size bytes that a tensor's external_data entries point to.
func (f *Folder) read(entries []*onnxpb.Entry, size int64) ([]byte, error) {
	fields := map[string]string{}
	for _, e := range entries {
		fields[e.GetKey()] = e.GetValue()
	}
	s, err := parseSpan(fields, size)
	if err == nil && f.spans[s] == nil {
		err = f.load(s)
	}
	if err != nil {
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			err = e.Err // its path is not quoted
		}
		return nil, fmt.Errorf("external data %q: %w", fields["location"], err)
	}
	return f.spans[s], nil
}

func parseSpan(fields map[string]string, size int64) (span, error) {
	s := span{file: path.Clean(strings.ReplaceAll(fields["location"], `\`, "/")), length: size}
	if !fs.ValidPath(s.file) || s.file == "." {
		return s, errors.New("it is not a file inside the model's folder")
	}
	var err error
	if s.offset, err = strconv.ParseInt(cmp.Or(fields["offset"], "0"), 10, 64); err != nil || s.offset < 0 {
		return s, fmt.Errorf("offset is %q, want a number of bytes", fields["offset"])
	}
	if length := cmp.Or(fields["length"], "0"); length != "0" && length != strconv.FormatInt(size, 10) {
		return s, fmt.Errorf("length is %q, but the tensor's shape needs %d bytes", length, size)
	}
	return s, nil
}

func (f *Folder) load(s span) error {
	if f.Open == nil {
		return errors.New("a model in memory has no folder: read it from a path or an fs.FS")
	}
	file, info, err := f.Open(s.file)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if f.spans == nil {
		f.spans, f.taken = map[span][]byte{}, map[string]int64{}
	}
	if _, seen := f.taken[s.file]; !seen {
		f.Names, f.Files = append(f.Names, s.file), append(f.Files, info)
	}
	if s.offset > info.Size()-s.length {
		return fmt.Errorf("%d bytes at offset %d pass the end of its %d", s.length, s.offset, info.Size())
	}
	// Otherwise a small model could have one file read into memory any number of times.
	f.taken[s.file] += s.length
	if f.taken[s.file] > info.Size() {
		return errors.New("tensors overlap in it")
	}
	if seeker, ok := file.(io.Seeker); ok {
		_, err = seeker.Seek(s.offset, io.SeekStart)
	} else {
		_, err = io.CopyN(io.Discard, file, s.offset)
	}
	if err != nil {
		return err
	}
	data := make([]byte, s.length)
	f.spans[s], f.Pieces = data, append(f.Pieces, data)
	_, err = io.ReadFull(file, data)
	return err
}
