package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/host/pod"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// obstacles follows the sentence that a pod is late. It has the cluster's own words, and what to do about them.
func (b *box) obstacles(ctx context.Context) string {
	var lines []string
	if b.pod == nil && b.set != nil {
		lines = b.eventsOf(ctx, b.set, false)
	}
	if b.claim != nil {
		if claim, _ := b.api.Claims.Get(ctx, b.claim.Name); claim != nil && claim.Status.Phase != corev1.ClaimBound {
			lines = append(lines, b.eventsOf(ctx, claim, true)...)
		}
	}
	if b.pod != nil {
		lines = append(lines, b.eventsOf(ctx, b.pod, false)...)
		if why := b.podTrouble(); !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, why) }) {
			lines = append(lines, "Pod "+b.pod.Name+": "+why)
		}
	}
	if len(lines) == 0 {
		return ", and the cluster does not say why. If it is only slow, raise the provider's kubernetes.start_timeout"
	}
	// A record keeps only the first line, so the cause and the fix come before the events.
	said := strings.Join(lines, "\n  ")
	return ". " + adviceFor(said) + "\n\nThe cluster says:\n\n  " + said
}

// eventsOf has the last warning of each kind, in their order. A claim tells of its troubles in normal events.
func (b *box) eventsOf(ctx context.Context, object metav1.Object, normal bool) (lines []string) {
	events, err := b.api.Events.List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(object.GetUID())})
	if err != nil {
		return []string{"its events cannot be read: " + err.Error()}
	}
	last := func(e *corev1.Event) time.Time { return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time) }
	slices.SortStableFunc(events, func(a, b *corev1.Event) int { return last(a).Compare(last(b)) })
	placed, told := b.pod != nil && b.pod.Spec.NodeName != "", map[string]bool{}
	for _, e := range slices.Backward(events) {
		// A failed pull gives three events of one reason, and the first has the cause.
		kind := fmt.Sprintf("%s %.12s", e.Reason, e.Message)
		if told[kind] || (!normal && e.Type != corev1.EventTypeWarning) || (placed && e.Reason == "FailedScheduling") {
			continue
		}
		told[kind], lines = true, append(lines, fmt.Sprintf("%s %s: %s: %s", e.InvolvedObject.Kind, object.GetName(), e.Reason, oneLine(e.Message)))
	}
	slices.Reverse(lines)
	return lines
}

func oneLine(text string) string {
	return fmt.Sprintf("%.1000s", strings.Join(strings.Fields(lexical.PlainText(text)), " "))
}

// podTrouble is why the pod cannot be entered, from its status alone.
func (b *box) podTrouble() string {
	switch {
	case b.pod == nil:
		return "the cluster has not made it"
	case b.pod.DeletionTimestamp != nil:
		return "it is being ended"
	}
	for _, condition := range b.pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return oneLine(condition.Message)
		}
	}
	for _, status := range b.pod.Status.ContainerStatuses {
		if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); ended != nil && status.State.Running == nil {
			return oneLine(fmt.Sprintf("%s, exit status %d. %s", ended.Reason, ended.ExitCode, ended.Message))
		} else if waiting := status.State.Waiting; waiting != nil {
			return oneLine(cmp.Or(waiting.Message, waiting.Reason))
		}
	}
	return oneLine(cmp.Or(b.pod.Status.Message, "it is starting"))
}

// noProgram is in the runtime's words for an image that is not a pod's.
const noProgram = pod.Program + ": no such file"

// lacksProgram means that waiting will not help.
func (b *box) lacksProgram() bool { return strings.Contains(b.podTrouble(), noProgram) }

func adviceFor(said string) string {
	for _, known := range []struct{ words, advice string }{
		{noProgram, "The provider's kubernetes.image lacks our program. Name the image of a release, or one from `make pod`, and not the sandbox's own"},
		{"exceeded quota", "The namespace's quota is full. Raise it, disable another sandbox, or lower cpus and memory"},
		{"PersistentVolumeClaim ", "Its volume claim is not bound. Set the provider's kubernetes.storage_class to one from `kubectl get storageclass`"},
		{"pull image", "Its image cannot be pulled. Check the provider's kubernetes.image and kubernetes.pull_secrets"},
		{"Insufficient cpu", "No node has room. Add one, or lower cpus"},
		{"Insufficient memory", "No node has room. Add one, or lower memory"},
		{"Insufficient ", "No node offers the KVM resource that it asks for. Install a device plugin for /dev/kvm, or correct the provider's kubernetes.kvm_resource"},
		{"FailedScheduling", "No node fits it. Check the provider's kubernetes.node_selector and kubernetes.tolerations"},
	} {
		// A claim waits for its pod to be placed, and is then not the cause.
		if strings.Contains(claimWaits().ReplaceAllString(said, ""), known.words) {
			return known.advice
		}
	}
	return "If the cluster is only slow, raise the provider's kubernetes.start_timeout"
}

var claimWaits = lexical.Pattern(`.*: WaitFor(FirstConsumer|PodScheduled): .*`)
