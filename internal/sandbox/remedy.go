package sandbox

// Remedy warns of a destroy, which could not tell what to save.
func (record) Remedy() string {
	return "move it away and apply again. Do not destroy before that apply, because the record lists the clones whose work a destroy saves"
}
