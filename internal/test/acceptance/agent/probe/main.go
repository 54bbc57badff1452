// Command probe runs inside an image. It starts `opencode serve` against a registry of its own
// on loopback, makes the first request, and prints what happened as JSON.
//
//	probe STOCK
//
// STOCK is a directory with a package-lock.json and node_modules, whose packages the registry has.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"time"
)

type outcome struct {
	Status int
	Body   string
	// RegistryRequests are the paths that OpenCode asked for.
	RegistryRequests []string
	// StartUp lasts from running the command, so it includes seeding, until the server listens.
	StartUp, FirstRequest time.Duration
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: probe STOCK")
	}
	seen, err := probe(os.Args[1])
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(seen)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func probe(stock string) (outcome, error) {
	registry, err := newRegistry(stock)
	if err != nil {
		return outcome{}, err
	}
	server := httptest.NewServer(registry)

	cmd := exec.Command("opencode", "serve", "--hostname", "127.0.0.1")
	cmd.Env = append(os.Environ(), "npm_config_registry="+server.URL)
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		return outcome{}, err
	}
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return outcome{}, err
	}
	kill := func() { _ = cmd.Process.Kill() }
	defer func() { kill(); _ = cmd.Wait() }()
	defer time.AfterFunc(5*time.Minute, kill).Stop()

	address, err := listeningAddress(output)
	if err != nil {
		return outcome{}, err
	}
	listening := time.Now()
	response, err := http.Get(address + "/experimental/tool/ids")
	if err != nil {
		return outcome{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return outcome{
		Status: response.StatusCode, Body: string(body), RegistryRequests: registry.requests(),
		StartUp: listening.Sub(started), FirstRequest: time.Since(listening),
	}, err
}

func listeningAddress(output io.Reader) (string, error) {
	announcement := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if address := announcement.FindString(lines.Text()); address != "" {
			return address, nil
		}
		fmt.Fprintln(os.Stderr, lines.Text())
	}
	return "", errors.New("opencode ended before it listened")
}
