package microvm

// Image is one reference in the store.
type Image struct {
	Reference    string `json:"reference"`
	Digest       string `json:"digest"`
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
	Layers       int64  `json:"layer_count"`
	Size         int64  `json:"size_bytes"`
	// Config is empty in a listing.
	Config struct {
		User    string            `json:"user"`
		Workdir string            `json:"working_dir"`
		Env     []string          `json:"env"`
		Labels  map[string]string `json:"labels"`
	} `json:"config"`
}

// ImageDefaults are the settings that a sandbox inherits from its image.
type ImageDefaults struct {
	Env     map[string]string `json:"env"`
	Labels  map[string]string `json:"labels"`
	Workdir string            `json:"workdir"`
	User    string            `json:"user,omitempty"`
}
