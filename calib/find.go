package calib

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	testFolder = regexp.MustCompile(`^test_data_set_\d+$`)
	digits     = regexp.MustCompile(`\d+`)
)

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

// find returns the sources of samples at root, in order. Of a mixed folder it takes one kind, and leaves the strays.
func find(fsys fs.FS, root string) ([]string, format, error) {
	switch info, err := fs.Stat(fsys, root); {
	case err != nil:
		return nil, format{}, err
	case !info.IsDir() && isImage(fsys, root):
		return []string{root}, imageFormat, nil
	case !info.IsDir() && isClip(root):
		return []string{root}, clipFormat, nil
	case !info.IsDir():
		return []string{root}, numpyFormat, nil
	}
	files, folders, err := list(fsys, root)
	if err != nil {
		return nil, format{}, err
	}
	named := func(extension string) []string {
		return filter(files, func(base string) bool {
			return hasExtension(base, extension) && !strings.EqualFold(base, "labels"+extension)
		})
	}
	if archives := named(".npz"); len(archives) > 0 {
		return inNameOrder(archives), numpyFormat, nil
	}
	if tests := filter(folders, testFolder.MatchString); len(tests) > 0 {
		return inNameOrder(tests), onnxFormat, nil
	}
	if testFolder.MatchString(path.Base(root)) || slices.Contains(files, path.Join(root, "input_0.pb")) {
		return []string{root}, onnxFormat, nil
	}
	all, err := filesUnder(fsys, root, 0)
	if err != nil {
		return nil, format{}, err
	}
	images, clips := inFolderOrder(all, func(name string) bool { return isImage(fsys, name) }), inFolderOrder(all, isClip)
	switch arrays := named(".npy"); {
	case len(clips) > len(images) && len(arrays) == 0:
		return clips, clipFormat, nil
	case len(images) > len(arrays):
		return images, imageFormat, checkReadable(images)
	case len(arrays) > 0:
		return inNameOrder(arrays), numpyFormat, nil
	}
	return nil, format{}, errors.New("the folder has no samples: " +
		"expected .npz or .npy files, images, WAV files, or test_data_set_N folders")
}

// list returns the paths of a folder's files and subfolders, following links, but not those that are hidden.
func list(fsys fs.FS, folder string) (files, folders []string, err error) {
	entries, err := fs.ReadDir(fsys, folder)
	for _, entry := range entries {
		name, mode := path.Join(folder, entry.Name()), entry.Type()
		if mode&fs.ModeSymlink != 0 {
			mode = 0 // a broken link is a file that fails to open
			if target, err := fs.Stat(fsys, name); err == nil {
				mode = target.Mode()
			}
		}
		switch {
		case strings.HasPrefix(entry.Name(), "."), entry.Name() == "__MACOSX":
		case mode.IsDir():
			folders = append(folders, name)
		case mode.IsRegular():
			files = append(files, name)
		}
	}
	return files, folders, err
}

// filesUnder returns the files of a folder, and then those under each of its subfolders, with a list for each folder.
func filesUnder(fsys fs.FS, folder string, depth int) ([][]string, error) {
	const maxDepth = 16
	if depth > maxDepth {
		return nil, &fs.PathError{Path: folder, Err: errors.New("the folders nest too deeply: a link may form a loop")}
	}
	files, folders, err := list(fsys, folder)
	if err != nil {
		return nil, err
	}
	all := [][]string{files}
	for _, inner := range inNameOrder(folders) {
		more, err := filesUnder(fsys, inner, depth+1)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}

// inFolderOrder returns the files of a kind, folder by folder, and in name order within each.
func inFolderOrder(folders [][]string, isOfKind func(name string) bool) (names []string) {
	isOther := func(name string) bool { return !isOfKind(name) }
	for _, files := range folders {
		names = append(names, inNameOrder(slices.DeleteFunc(slices.Clone(files), isOther))...)
	}
	return names
}

func filter(paths []string, keep func(base string) bool) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(p string) bool { return !keep(path.Base(p)) })
}

// inNameOrder sorts names. If they differ only in their numbers and extensions, a loop wrote them, and 2 goes before
// 10. Otherwise they may be hashes or titles, and the order is that of Python's sorted.
func inNameOrder(names []string) []string {
	slices.Sort(names)
	padded, patterns := map[string]string{}, map[string]bool{}
	for _, name := range names {
		stem := strings.TrimSuffix(name, path.Ext(name))
		patterns[digits.ReplaceAllString(stem, "0")] = true
		padded[name] = digits.ReplaceAllStringFunc(stem, func(number string) string {
			return strings.Repeat("0", max(20-len(number), 0)) + number
		})
	}
	if len(patterns) == 1 {
		slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(padded[a], padded[b]) })
	}
	return names
}
