package msb

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Each is a refusal of 0.7.2, or of a later release's source.
func TestMsbsAdviceToDeleteIsNotPassedOn(t *testing.T) {
	for cause, advice := range map[string]string{
		"sandbox already exists: sandbox 'a' already exists":     "remove it, start the stopped sandbox, or recreate with .replace()",
		`sandbox "a" has an incomplete creation or cleanup`:      "remove or replace it before using it",
		`volume belongs to incomplete sandbox "a"`:               "remove or complete that sandbox before using the volume",
		"volume creation is incomplete":                          "remove the volume and create it again before using it",
		"this runtime does not support live disk-only snapshots": "recreate the sandbox with the updated runtime",
	} {
		err := &Error{Command: "create", ExitCode: 1, Stderr: "error: " + cause + "; " + advice + "\nnext line"}
		assert.EqualError(t, err, "`msb create` exited with status 1: error: "+cause+"\nnext line")
	}
}
