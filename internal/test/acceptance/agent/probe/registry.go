package main

import (
	"archive/tar"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// registry serves installed packages as an npm registry would, and notes every request.
type registry struct {
	// installed maps a name, and then a version, to the package's directory.
	installed map[string]map[string]string

	mu    sync.Mutex
	paths []string
}

func newRegistry(stock string) (*registry, error) {
	data, err := os.ReadFile(filepath.Join(stock, "package-lock.json"))
	if err != nil {
		return nil, err
	}
	var lock struct {
		Packages map[string]struct{ Version string }
	}
	if err := json.Unmarshal(data, &lock); err != nil {
		return nil, err
	}
	r := &registry{installed: map[string]map[string]string{}}
	for place, entry := range lock.Packages {
		dir := filepath.Join(stock, place)
		// The lock also lists the project itself, and the optional packages of other platforms.
		if _, err := os.Stat(dir); place == "" || err != nil {
			continue
		}
		name := place[strings.LastIndex(place, "node_modules/")+len("node_modules/"):]
		if r.installed[name] == nil {
			r.installed[name] = map[string]string{}
		}
		r.installed[name][entry.Version] = dir
	}
	return r, nil
}

func (r *registry) requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.paths)
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.paths = append(r.paths, request.URL.Path)
	r.mu.Unlock()

	name, archive, wantsArchive := strings.Cut(request.URL.Path[1:], "/-/")
	dir := r.installed[name][strings.TrimSuffix(archive, ".tar")]
	var err error
	switch {
	case r.installed[name] == nil, wantsArchive && dir == "":
		http.NotFound(w, request)
	case wantsArchive:
		err = writeArchive(w, dir)
	default:
		err = r.writeVersions(w, "http://"+request.Host, name)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (r *registry) writeVersions(w http.ResponseWriter, origin, name string) error {
	versions := map[string]map[string]json.RawMessage{}
	for version, dir := range r.installed[name] {
		data, err := os.ReadFile(filepath.Join(dir, "package.json"))
		if err != nil {
			return err
		}
		var manifest map[string]json.RawMessage
		if err := json.Unmarshal(data, &manifest); err != nil {
			return err
		}
		if manifest["dist"], err = json.Marshal(map[string]string{"tarball": origin + "/" + name + "/-/" + version + ".tar"}); err != nil {
			return err
		}
		versions[version] = manifest
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(struct {
		Name     string                                `json:"name"`
		Versions map[string]map[string]json.RawMessage `json:"versions"`
	}{name, versions})
}

// writeArchive does not compress, so that little of a measured install is the registry's own time.
func writeArchive(w http.ResponseWriter, dir string) error {
	archive, files := tar.NewWriter(w), os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "node_modules":
			return fs.SkipDir
		case err != nil || !entry.Type().IsRegular():
			return err
		}
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(data))}); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}
