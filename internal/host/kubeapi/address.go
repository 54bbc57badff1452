// Package kubeapi talks to one namespace of a Kubernetes cluster. It leaves out client-go's typed clients, which
// register every group of the API as the program starts.
package kubeapi

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Scheme starts the address of a cluster.
const Scheme = "kubernetes://"

// Address is kubernetes://[CONTEXT]/NAMESPACE.
type Address struct {
	// Context is empty for the kubeconfig's current one, or for the account of the pod that we run in.
	Context, Namespace string
}

// Parse is no URL's, because a context may hold any character. Amazon's have a slash.
func Parse(text string) (Address, error) {
	rest := strings.TrimSuffix(strings.TrimPrefix(text, Scheme), "/")
	at := strings.LastIndex(rest, "/")
	if at < 0 {
		return Address{}, errors.New("lacks a namespace: write it like kubernetes://CONTEXT/NAMESPACE, or kubernetes:///NAMESPACE for the current context")
	}
	a := Address{Context: rest[:at], Namespace: rest[at+1:]}
	if len(validation.IsDNS1123Label(a.Namespace)) > 0 {
		return Address{}, errors.New("does not end in the name of a namespace: use lower-case letters, digits and -, as in kubernetes://prod/agents")
	}
	return a, nil
}
