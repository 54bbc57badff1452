package disk

// Remedy does not say to delete the record: with no VM, the next disk would then displace this one.
func (record) Remedy() string {
	return "move it away if `msb ls` still lists the sandbox. If not, the .img file beside it has all the sandbox's work: " +
		"move their whole directory away, and the next apply starts with an empty disk"
}
