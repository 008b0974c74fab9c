// Zip archives in a granted folder.
package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/sinter-sdk/sinter"
)

type Properties struct {
	Path  string            `json:"path" sinter:"replace,identity,minLength=1"`
	Files map[string]string `json:"files" doc:"The text of each file, by name."`
}

type Attributes struct {
	Path   string `json:"path" sinter:"stable"`
	SHA256 string `json:"sha256"`
}

type (
	State    = sinter.State[Attributes]
	Existing = sinter.Existing[Properties, Attributes]
)

func create(call *sinter.Call, properties Properties) (*State, error) {
	content, err := pack(properties.Files)
	if err != nil {
		return nil, err
	}
	// After a lost answer, a file is this operation's own if it holds what it was writing, or a start of it.
	if found, err := os.ReadFile(properties.Path); err == nil && !(call.Uncertain && bytes.HasPrefix(content, found)) {
		return nil, fmt.Errorf("%s already exists; import it, or choose another path", properties.Path)
	}
	return write(properties.Path, content)
}

func update(_ *sinter.Call, old Existing, properties Properties) (*State, error) {
	content, err := pack(properties.Files)
	if err != nil {
		return nil, err
	}
	return write(old.State.ID, content)
}

func remove(_ *sinter.Call, old Existing) error {
	if err := os.Remove(old.State.ID); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func read(_ *sinter.Call, path string, _ Properties) (*Existing, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	files, err := unpack(content)
	return &Existing{Properties: Properties{path, files}, State: *stateOf(path, content)}, err
}

func write(path string, content []byte) (*State, error) {
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return nil, err
	}
	return stateOf(path, content), nil
}

func stateOf(path string, content []byte) *State {
	return &State{ID: path, Attributes: Attributes{path, fmt.Sprintf("%x", sha256.Sum256(content))}}
}

// pack gives the same bytes for the same files.
func pack(files map[string]string) ([]byte, error) {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !fs.ValidPath(name) {
			return nil, fmt.Errorf("%q cannot name a file in an archive", name)
		}
		file, err := archive.Create(name)
		if err == nil {
			_, err = file.Write([]byte(files[name]))
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return content.Bytes(), err
}

func unpack(content []byte) (map[string]string, error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, file := range archive.File {
		text, err := fs.ReadFile(archive, file.Name)
		if err != nil {
			return nil, err
		}
		files[file.Name] = string(text)
	}
	return files, nil
}

func init() {
	sinter.Serve(sinter.Provider{
		Name:    "archives",
		Version: "0.1.0",
		Needs:   map[string]string{"dirs": "to keep the archives in"},
		Types: []sinter.Type{sinter.Resource[Properties, Attributes]{
			Name:             "Zip",
			Description:      "A zip archive of text files.",
			RepeatableCreate: true,
			Create:           create,
			Update:           update,
			Delete:           remove,
			Read:             read,
		}},
	})
}

func main() {}
