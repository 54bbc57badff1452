// Command serve runs a command beside the task's model and git server, for the demo. It must be
// root in a network namespace of its own.
//
//	serve DIR COMMAND [ARG]...
//
// It puts ca.pem and app.git into DIR. The command's environment has the real keys, and in
// TASK_COMMAND the line that has OpenCode do the task.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/task"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "serve:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: serve DIR COMMAND [ARG...]")
	}
	outside, err := internet.Start()
	if err != nil {
		return err
	}
	defer outside.Close()
	servers, err := task.Serve(outside, args[0])
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(args[0], "ca.pem"), []byte(outside.CA), 0o644); err != nil {
		return err
	}
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Env = append(append(os.Environ(), servers.Env()...), "TASK_COMMAND="+task.Command)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
