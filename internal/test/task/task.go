// Package task is a coding task for a real agent, in the tests and the demo: a repository with a
// fault, and a scripted model that has the agent mend it. examples/agent-task is its sandbox.
package task

import (
	"crypto/rand"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
)

// The hosts that examples/agent-task names.
const (
	ModelHost = "model.test"
	GitHost   = "git.test"
)

// OpenCodeVersion is the one that the tests run.
const OpenCodeVersion = "1.18.33"

// ModelName is one that OpenCode knows without fetching its list.
const ModelName = "claude-sonnet-4-5"

// Command has OpenCode do the task.
const Command = "opencode run --model anthropic/" + ModelName + " 'Make the check of app.git pass, and push the fix'"

// ReadServer prints what the project's server says.
const ReadServer = "cat </dev/tcp/127.0.0.1/8000"

var project = map[string]string{
	"greeting": "Helo, world\n",
	// Its colours and its URL are what a proxy is tempted to decode.
	"check": `#!/bin/sh
if grep -qx 'Hello, world' greeting; then
  printf '\033[32mPASS\033[0m https://ci.test/badge/100%%25\n'
else
  printf '\033[31mFAIL\033[0m the greeting is misspelt\n' && exit 1
fi
`,
	"server": `#!/usr/bin/perl
use IO::Socket::INET;
my $listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8000", Listen => 5) or die $!;
while (my $client = $listener->accept) { print $client qx(cat greeting) }
`,
}

var steps = []Step{
	Bash("git clone git@"+GitHost+":app.git && ls app", "greeting"),
	Bash("env | sort", "GIT_TOKEN="),
	Bash("cd app && ./check", "FAIL"),
	{"read", Input{FilePath: "app/greeting"}, "Helo"},
	{"edit", Input{FilePath: "app/greeting", OldString: "Helo", NewString: "Hello"}, "success"},
	Bash("cd app && ./check", "PASS"),
	Bash("cd app; ./server >/tmp/server.log 2>&1 & echo started", "started"),
	Bash("for try in {1..60}; do "+ReadServer+" && break; sleep 1; done", "Hello, world"),
	Bash("cd app && git commit --all --message 'Spell the greeting right' && git push", "main -> main"),
}

// Task is the two servers. Each has a new random key, and refuses a request without it.
type Task struct {
	Model      Model
	Repository Repository
}

// Serve makes the repository in dir, and puts both servers on the internet.
func Serve(outside *internet.Internet, dir string) (Task, error) {
	task := Task{Model{rand.Text(), steps}, Repository{filepath.Join(dir, "app.git"), rand.Text()}}
	outside.Handle(ModelHost, task.Model)
	outside.Handle(GitHost, task.Repository)
	return task, task.Repository.create(project)
}

// Env gives Terraform the real keys.
func (t Task) Env() []string {
	return []string{"ANTHROPIC_API_KEY=" + t.Model.Key, "GIT_TOKEN=" + t.Repository.Token}
}
