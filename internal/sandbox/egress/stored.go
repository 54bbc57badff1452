package egress

import "encoding/json"

// fields is a Policy without its methods for JSON.
type fields Policy

// stored is a policy in a sandbox's record. Releases up to 0.2.0 left strict out when it was off,
// so unlike a policy string, a record that does not say is lax: that is how its VM runs.
type stored struct {
	fields
	Strict bool `json:"strict,omitempty"`
	// HTTPOnly tells Strict from earlierStrict.
	HTTPOnly bool `json:"http_only,omitempty"`
}

// MarshalJSON gives the form of a record. Encode gives that of a policy string.
func (p Policy) MarshalJSON() ([]byte, error) {
	return json.Marshal(stored{fields(p), p.Mode != Lax, p.Mode == Strict})
}

// UnmarshalJSON reads what any release has put in a record.
func (p *Policy) UnmarshalJSON(text []byte) error {
	var read stored
	if err := json.Unmarshal(text, &read); err != nil {
		return err
	}
	switch *p = Policy(read.fields); {
	case !read.Strict:
		p.Mode = Lax
	case !read.HTTPOnly:
		p.Mode = earlierStrict
	}
	return nil
}
