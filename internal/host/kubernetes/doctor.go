package kubernetes

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

// rights are those of examples/kubernetes/role.yaml, apart from the namespace's own.
var rights = []struct{ group, resource, verbs string }{
	{"apps", "statefulsets", "get list create update delete"},
	{"", "persistentvolumeclaims", "get list create update delete"},
	{"", "configmaps", "get list create update delete"},
	{"", "pods", "get list"},
	{"", "pods/log", "get"},
	{"", "pods/exec", "get create"},
	{"", "events", "list"},
}

// Examine cannot look at the nodes, which takes rights in the whole cluster.
func (s store) Examine(ctx context.Context) ([]host.Finding, error) {
	api, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	var lacking []string
	for _, right := range rights {
		resource, subresource, _ := strings.Cut(right.resource, "/")
		for verb := range strings.FieldsSeq(right.verbs) {
			allowed, err := api.May(ctx, authorizationv1.ResourceAttributes{Group: right.group, Resource: resource, Subresource: subresource, Verb: verb})
			if err != nil {
				return nil, explain(err)
			}
			if !allowed {
				lacking = append(lacking, verb+" "+right.resource)
			}
		}
	}
	finding := host.Finding{Name: "role", Status: host.Passed, Detail: "this account has each right that the provider needs. The nodes' KVM and the storage class are not checked until an apply enables a sandbox"}
	if len(lacking) > 0 {
		finding.Status, finding.Detail = host.Failed, fmt.Sprintf("this account may not %s. Give it the Role from the guide to Kubernetes", strings.Join(lacking, ", "))
	}
	return []host.Finding{{Name: "host", Status: host.Passed, Detail: s.location.Place() + " answers"}, finding}, nil
}
