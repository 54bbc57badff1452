package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubeapi"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// box is the objects of one sandbox, as one operation has last seen them. Each is nil if there is none.
type box struct {
	cluster *Cluster
	api     *kubeapi.Client
	name    string
	set     *appsv1.StatefulSet
	claim   *corev1.PersistentVolumeClaim
	pod     *corev1.Pod
	record  *record
	// foreign names an object that has one of the sandbox's names, and is not ours. It is then none of the above.
	foreign string
}

func (c *Cluster) load(ctx context.Context, sandbox string) (*box, error) {
	if err := microvm.CheckObjectName(sandbox); err != nil {
		return nil, err
	}
	api, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	b := &box{cluster: c, api: api, name: sandbox}
	var reads errgroup.Group
	reads.Go(func() (err error) { b.set, err = api.StatefulSets.Get(ctx, objectName(sandbox)); return err })
	reads.Go(func() (err error) { b.claim, err = api.Claims.Get(ctx, objectName(sandbox)); return err })
	reads.Go(func() (err error) { b.pod, err = api.Pods.Get(ctx, podName(sandbox)); return err })
	if err := reads.Wait(); err != nil {
		return nil, explain(err)
	}
	return b, b.sortOut()
}

// sortOut finds the record, and sets aside what is not ours.
func (b *box) sortOut() error {
	if b.pod != nil && !b.isOurs(b.pod) {
		b.pod, b.foreign = nil, "pod "+b.pod.Name
	}
	if b.set != nil {
		found, err := recordOn[record](b.set.ObjectMeta)
		if err != nil {
			return err
		}
		if b.record = found; found == nil || (b.name != "" && found.Spec.Name != b.name) {
			b.set, b.record, b.foreign = nil, nil, "StatefulSet "+b.set.Name
		}
	}
	switch {
	case b.claim == nil:
	case !b.isOurs(b.claim):
		b.claim, b.foreign = nil, "volume claim "+b.claim.Name
	case b.record == nil && b.foreign == "":
		var err error
		b.record, err = recordOn[record](b.claim.ObjectMeta)
		return err
	}
	return nil
}

func (b *box) isOurs(object metav1.Object) bool {
	return object.GetLabels()[managerLabel] == manager && object.GetLabels()[kindLabel] == string(claim.Sandbox)
}

func (b *box) errForeign() error {
	return fmt.Errorf("the %s in %s was not made by this provider, so it is left alone. Choose another name for the sandbox", b.foreign, b.cluster.Near.Address)
}

// require is load for a command, which needs a sandbox that is there.
func (c *Cluster) require(ctx context.Context, sandbox string) (*box, error) {
	b, err := c.load(ctx, sandbox)
	switch {
	case err != nil:
		return nil, err
	case b.foreign != "":
		return nil, b.errForeign()
	case b.record == nil:
		return nil, fmt.Errorf("%s has no record of it. Run terraform apply, or check the name and --host with `msbtf ls`", c.Near.Address)
	}
	return b, nil
}

func (b *box) replicas() int32 {
	if b.set == nil || b.set.Spec.Replicas == nil {
		return 0
	}
	return *b.set.Spec.Replicas
}

// started reports whether the pod can be entered.
func (b *box) started() bool {
	if b.pod == nil || b.pod.DeletionTimestamp != nil {
		return false
	}
	for _, status := range b.pod.Status.ContainerStatuses {
		if status.Name == container {
			return status.Started != nil && *status.Started
		}
	}
	return false
}

// ready is the pod's own word that its sandbox is active.
func (b *box) ready() bool {
	if b.started() {
		for _, condition := range b.pod.Status.Conditions {
			if condition.Type == corev1.PodReady {
				return condition.Status == corev1.ConditionTrue
			}
		}
	}
	return false
}

// lostClaim reports whether the sandbox had a disk, and somebody has deleted that.
func (b *box) lostClaim() bool {
	return b.record.HasClaim && (b.claim == nil || (b.claim.DeletionTimestamp != nil && b.pod == nil))
}

// claimIsGoing reports whether somebody has deleted the claim, which only the pod still keeps.
func (b *box) claimIsGoing() bool {
	return b.claim != nil && b.claim.DeletionTimestamp != nil && b.started()
}

// conflicts allows for a controller that writes a status after each of our writes.
var conflicts = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.5}

var errOvertaken = errors.New("another apply or command has changed the sandbox meanwhile. Try again once that has ended")

// write saves the record on the StatefulSet, after an edit of its spec that may be nil. Of two writers, the later one wins.
func (b *box) write(ctx context.Context, edit func(*appsv1.StatefulSetSpec)) error {
	return explain(retry.RetryOnConflict(conflicts, func() error {
		next := &appsv1.StatefulSet{ObjectMeta: b.objectMeta()}
		if b.set != nil {
			next = b.set.DeepCopy()
		}
		if edit != nil {
			edit(&next.Spec)
		}
		metav1.SetMetaDataAnnotation(&next.Spec.Template.ObjectMeta, resumeAnnotation, strconv.FormatBool(b.record.shouldRun()))
		annotate(&next.ObjectMeta, b.record)
		saved, err := b.api.StatefulSets.Save(ctx, next)
		switch {
		case err == nil:
			b.set = saved
		case apierrors.IsAlreadyExists(err):
			return errOvertaken
		case apierrors.IsConflict(err):
			now, failure := b.api.StatefulSets.Get(ctx, next.Name)
			if failure != nil {
				return failure
			}
			if now == nil || now.UID != b.set.UID || now.Annotations[recordAnnotation] != b.set.Annotations[recordAnnotation] {
				return errOvertaken
			}
			b.set = now
		}
		return err
	}))
}

func (b *box) objectMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: objectName(b.name), Labels: labelsOf(claim.Sandbox, objectName(b.name))}
}

// commit is write at the end of an operation, which also gives the claim its copy of the record.
func (b *box) commit(ctx context.Context) error {
	if err := b.write(ctx, nil); err != nil || b.claim == nil {
		return err
	}
	return b.editClaim(ctx, func(claim *corev1.PersistentVolumeClaim) { annotate(&claim.ObjectMeta, b.record) })
}

func (b *box) editClaim(ctx context.Context, edit func(*corev1.PersistentVolumeClaim)) error {
	return explain(retry.RetryOnConflict(conflicts, func() error {
		claim, err := b.api.Claims.Get(ctx, b.claim.Name)
		if err != nil || claim == nil || claim.UID != b.claim.UID {
			return err // The next plan shows a claim that has gone.
		}
		edit(claim)
		if claim, err = b.api.Claims.Save(ctx, claim); err == nil {
			b.claim = claim
		}
		return err
	}))
}
