package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// ReadSettings fills settings from a JSON file that another program wrote, such as a model's config.json. Fields that
// settings lacks are ignored.
func ReadSettings(path string, settings any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), settings); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// ReadOptionalSettings is like [ReadSettings], but leaves settings as they are if there is no such file.
func ReadOptionalSettings(path string, settings any) error {
	if err := ReadSettings(path, settings); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
