package kubernetes

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

func annotated(t *testing.T, text string) metav1.ObjectMeta {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, text)
	require.NoError(t, w.Close())
	return metav1.ObjectMeta{Labels: labelsOf(claim.Sandbox, "msb-dev"), Annotations: map[string]string{recordAnnotation: base64.StdEncoding.EncodeToString(packed.Bytes())}}
}

func TestTheFormatOfARecord(t *testing.T) {
	const text = `{"version": 1, "record": {"owner": "o", "holder": "h", "creating": true, "spec": {"name": "dev"}, "applied_revision": "r", "failure": "f", "stopped": true,
		"seen": {"clones": ["/w"]}, "clones": [{"guest": "/w"}], "has_claim": true, "storage_class": "c", "storage_mib": 1, "asked": "a", "got": "g", "start_timeout_ns": 1000000000}}`
	found, err := recordOn[record](annotated(t, text))
	require.NoError(t, err)
	assert.Equal(t, &record{
		Claim: claim.Claim{Owner: "o", Holder: "h"}, Creating: true, Spec: spec.Spec{Name: "dev"}, Applied: "r", Failure: "f", Stopped: true, Seen: plan.Observation{Clones: []string{"/w"}},
		Clones: []spec.Clone{{Guest: "/w"}}, HasClaim: true, StorageClass: new("c"), Storage: 1, Asked: "a", Got: "g", StartTimeout: time.Second,
	}, found)
	for old, problem := range map[[2]string]string{
		{`"version": 1`, `"version": 2`}: "upgrade", {`"holder": "h"`, `"holder": ""`}: "damaged", {`"dev"`, `"../dev"`}: "damaged", {`"seen": {`, `"seen": {"vm": {}, `}: "damaged", {`}}`, ``}: "damaged",
	} {
		_, err := recordOn[record](annotated(t, strings.Replace(text, old[0], old[1], 1)))
		assert.ErrorContains(t, err, problem, old)
	}
}

func TestTheLargestPolicyFitsInARecord(t *testing.T) {
	var names []string
	for i := range egress.MaxRules {
		names = append(names, fmt.Sprintf("%q", lexical.Key(fmt.Sprint(i))[:12]+".example.com"))
	}
	wanted, k := spec.Config{Name: "dev", Image: "a:1", Egress: new(`{"version": 1, "allow": [` + strings.Join(names, ",") + `]}`)}.Check("o")
	require.Empty(t, k.Problems)
	seen := plan.Observation{VM: &microvm.Sandbox{Machine: goalOf(wanted, "o").Machine()}, Known: &plan.VMRecord{}, Policy: &wanted.Policy}
	object := metav1.ObjectMeta{Labels: labelsOf(claim.Sandbox, "msb-dev")}
	annotate(&object, record{Claim: claim.Claim{Holder: "h"}, Spec: wanted, Seen: seen})
	assert.NoError(t, apivalidation.ValidateAnnotationsSize(object.Annotations))
	found, err := recordOn[record](object)
	require.NoError(t, err)
	assert.Equal(t, wanted.Revision(), found.Spec.Revision())
}

func FuzzObjectName(f *testing.F) {
	for _, seed := range []string{"dev", "Dev", "a.b", "a-", "9_", strings.Repeat("a", 40), strings.Repeat("a", 128)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sandbox string) {
		if microvm.CheckObjectName(sandbox) != nil {
			return
		}
		assert.Empty(t, validation.IsDNS1123Label(objectName(sandbox)))
		assert.LessOrEqual(t, len(objectName(sandbox)), 52)
		assert.NotEqual(t, objectName(sandbox), objectName(sandbox+"."))
	})
}
