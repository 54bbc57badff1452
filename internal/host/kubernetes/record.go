package kubernetes

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

const (
	managerLabel = "app.kubernetes.io/managed-by"
	manager      = "terraform-provider-msb"
	// kindLabel is sandbox, image or secret, and keyLabel tells the objects of one from those of the others.
	kindLabel = "app.kubernetes.io/component"
	keyLabel  = "app.kubernetes.io/instance"

	recordAnnotation = "msb.terraform/record"
	recordVersion    = 1
	// maxRecord is far more than the largest policy takes.
	maxRecord = 64 << 20
)

func labelsOf(kind claim.Kind, key string) map[string]string {
	return map[string]string{managerLabel: manager, kindLabel: string(kind), keyLabel: key}
}

// allOf selects our objects of one kind, or with a key those that have it.
func allOf(kind claim.Kind, key string) metav1.ListOptions {
	selector := fmt.Sprintf("%s=%s,%s=%s", managerLabel, manager, kindLabel, kind)
	if key != "" {
		selector += "," + keyLabel + "=" + key
	}
	return metav1.ListOptions{LabelSelector: selector}
}

// record is what the cluster keeps of a sandbox. It is on the StatefulSet, and on the claim in case that is deleted.
// It holds nothing that Terraform's state may not.
type record struct {
	claim.Claim
	// Creating means that no state has been given the sandbox, so that the owner's next create may have it.
	Creating bool `json:"creating,omitempty"`
	// Spec is what the last apply aimed at, and Applied the revision of the last one that succeeded.
	Spec    spec.Spec `json:"spec"`
	Applied string    `json:"applied_revision,omitempty"`
	Failure string    `json:"failure,omitempty"`
	// Stopped means that a user has stopped it, until start or the next apply.
	Stopped bool `json:"stopped,omitempty"`

	// Seen is how the pod last found the sandbox.
	Seen plan.Observation `json:"seen"`
	// Clones are those that the guest may have been given, whose work a destroy must save.
	Clones []spec.Clone `json:"clones,omitempty"`

	// HasClaim means that the claim has been made. StorageClass and Storage are for a command that has to make it.
	HasClaim     bool        `json:"has_claim,omitempty"`
	StorageClass *string     `json:"storage_class,omitempty"`
	Storage      microvm.MiB `json:"storage_mib"`
	// Asked is the hash of the StatefulSet as we wrote it, and Got as the server then had it, with all its defaults.
	Asked        string        `json:"asked"`
	Got          string        `json:"got"`
	StartTimeout time.Duration `json:"start_timeout_ns"`
}

// Validate is that of hostfile.Record.
func (r record) Validate() error {
	if r.Holder == "" || (r.Seen.VM != nil && r.Seen.Known == nil) {
		return errors.New("it lacks a holder, or its VM's identity")
	}
	return microvm.CheckObjectName(r.Spec.Name)
}

// validated is any record that can say whether it is whole.
type validated interface{ Validate() error }

// shouldRun is true while the cluster is to keep the sandbox running.
func (r *record) shouldRun() bool { return r.Spec.Enabled && !r.Stopped && r.Failure == "" }

// addClones precedes giving the guest the clones of the spec. It reports whether any is new.
func (r *record) addClones() (added bool) {
	for _, c := range r.Spec.Clones {
		if !slices.Contains(r.Clones, c) {
			r.Clones, added = append(slices.Clip(r.Clones), c), true
		}
	}
	return added
}

// keepUnsaved keeps the clones on record that the pod has not yet been able to fetch for the last time.
func (r *record) keepUnsaved() {
	for _, guest := range r.Seen.Clones {
		if !slices.Contains(spec.GuestPaths(r.Clones), guest) {
			r.Clones = append(slices.Clip(r.Clones), spec.Clone{Guest: guest})
		}
	}
}

type envelope[T any] struct {
	Version int `json:"version"`
	Record  T   `json:"record"`
}

// annotate packs a record, because the annotations of an object may not take more than 256 KiB.
func annotate[T any](object *metav1.ObjectMeta, value T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = json.NewEncoder(w).Encode(envelope[T]{recordVersion, value}), w.Close() // plain data cannot fail
	metav1.SetMetaDataAnnotation(object, recordAnnotation, base64.StdEncoding.EncodeToString(packed.Bytes()))
}

// recordOn gives nil for an object that is not ours.
func recordOn[T validated](object metav1.ObjectMeta) (*T, error) {
	if object.Labels[managerLabel] != manager {
		return nil, nil
	}
	var stored envelope[json.RawMessage]
	text, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewBufferString(object.Annotations[recordAnnotation])))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(text, maxRecord)).Decode(&stored)
	}
	if stored.Version > recordVersion {
		return nil, fmt.Errorf("the record on %s has format %d and this release reads up to %d: upgrade terraform-provider-msb", object.Name, stored.Version, recordVersion)
	}
	value := new(T)
	if err == nil {
		err = json.Unmarshal(stored.Record, value)
	}
	if err == nil {
		err = (*value).Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("the annotation %s on %s is damaged (%w), so nothing was changed. Put it back. "+
			"If this is a StatefulSet, deleting it is safe too: its volume claim stays, and has a copy", recordAnnotation, object.Name, err)
	}
	return value, nil
}
