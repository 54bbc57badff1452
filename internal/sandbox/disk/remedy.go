package disk

// Remedy does not advise deleting the record. With no VM and no record, the next apply would make a new disk and delete the kept disk.
func (record) Remedy() string {
	return "move it away if `msb ls` still lists the sandbox. If not, the .img file beside it has all the sandbox's work: " +
		"move their whole directory away, and the next apply starts with an empty disk"
}
