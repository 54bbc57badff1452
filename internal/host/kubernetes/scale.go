package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

const pollInterval = 500 * time.Millisecond

// edited reports whether the StatefulSet is other than we left it, apart from its replicas.
func (b *box) edited() bool { return b.set != nil && hashOf(b.set.Spec) != b.record.Got }

// outdated reports whether a spec and the provider's settings ask for another pod than the StatefulSet has.
func (b *box) outdated(wanted spec.Spec) bool {
	return b.cluster.Settings.image != "" && hashOf(b.cluster.Settings.setFor(wanted)) != b.record.Asked
}

// fit saves the record, and makes the StatefulSet what its spec asks for. A pod of another template is ended first.
func (b *box) fit(ctx context.Context) error {
	settings, r := b.cluster.Settings, b.record
	if settings.image == "" {
		if b.set == nil {
			return errors.New("its StatefulSet has been deleted. Run terraform apply")
		}
		return b.write(ctx, nil)
	}
	r.StorageClass, r.Storage, r.StartTimeout = settings.storageClass, settings.storageFor(r.Spec, r.Seen.Disk.Size), settings.startTimeout
	if b.set != nil && !b.edited() && !b.outdated(r.Spec) {
		return b.write(ctx, nil)
	}
	if b.set != nil {
		if err := b.lower(ctx); err != nil {
			return err
		}
	}
	wanted := settings.setFor(r.Spec)
	if err := b.write(ctx, func(set *appsv1.StatefulSetSpec) { *set = *wanted.DeepCopy() }); err != nil {
		return err
	}
	// The next write saves these. Until then the StatefulSet counts as edited.
	r.Asked, r.Got = hashOf(wanted), hashOf(b.set.Spec)
	// A pod outlives a StatefulSet that was deleted without it.
	return b.lower(ctx)
}

func (b *box) scale(ctx context.Context, replicas int32) error {
	if b.replicas() == replicas {
		return nil
	}
	return b.write(ctx, func(set *appsv1.StatefulSetSpec) { set.Replicas = &replicas })
}

// lower frees the node. The pod shuts its guest down first.
func (b *box) lower(ctx context.Context) error {
	hadPod := b.replicas() > 0 || b.pod != nil
	if err := b.scale(ctx, 0); err != nil || !hadPod {
		return err
	}
	b.cluster.hangUp(b.name)
	err := b.awaitPod(ctx, "has not ended", func() bool { return b.pod == nil })
	if err != nil && b.pod != nil && b.pod.Spec.NodeName != "" {
		err = fmt.Errorf("%w\n\nIf its node %s is lost, make sure that it is off, and then delete that node", err, b.pod.Spec.NodeName)
	}
	return err
}

// raise gives the sandbox a claim, and a pod that can be entered.
func (b *box) raise(ctx context.Context) error {
	if err := b.fitClaim(ctx); err != nil {
		return err
	}
	if err := b.scale(ctx, 1); err != nil || b.started() {
		return err
	}
	if err := b.awaitPod(ctx, "has not started", func() bool { return b.started() || b.lacksProgram() }); err != nil || b.started() {
		return err
	}
	return fmt.Errorf("its pod %s cannot start%s", podName(b.name), b.obstacles(ctx))
}

func (b *box) fitClaim(ctx context.Context) (err error) {
	r, size := b.record, quantity(b.record.Storage)
	if b.claim != nil && b.claim.DeletionTimestamp != nil {
		if b.started() {
			return nil // Its work can still be saved.
		}
		if err := errors.Join(b.lower(ctx), b.awaitNoClaim(ctx)); err != nil {
			return err
		}
	}
	switch {
	case b.claim == nil:
		r.HasClaim = true
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: b.objectMeta(), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: r.StorageClass,
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		}}
		annotate(&claim.ObjectMeta, r)
		b.claim, err = b.api.Claims.Save(ctx, claim)
		r.HasClaim = err == nil
		return explain(err)
	case r.shouldGrow(b.claim):
		err = b.editClaim(ctx, func(claim *corev1.PersistentVolumeClaim) {
			claim.Spec.Resources.Requests[corev1.ResourceStorage] = size
		})
		if err != nil {
			err = fmt.Errorf("its volume claim cannot grow to %s: %w. Lower root_disk or the provider's kubernetes.extra_storage, or allow volume expansion in the storage class", &size, err)
		}
	}
	r.HasClaim = true
	return err
}

// shouldGrow is false unless an apply enables the sandbox, so that a claim which cannot grow keeps nobody from its work.
func (r *record) shouldGrow(claim *corev1.PersistentVolumeClaim) bool {
	size := quantity(r.Storage)
	return r.Spec.Enabled && r.Failure == interrupted && size.Cmp(*claim.Spec.Resources.Requests.Storage()) > 0 && size.Cmp(*claim.Status.Capacity.Storage()) > 0
}

func (b *box) startTimeout() time.Duration {
	return cmp.Or(b.cluster.Settings.startTimeout, b.record.StartTimeout, defaultStartTimeout)
}

func (b *box) poll(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, pollInterval, limit, true, func(context.Context) (bool, error) { return done() })
}

func (b *box) readPod(ctx context.Context) error {
	pod, err := b.api.Pods.Get(ctx, podName(b.name))
	if err != nil {
		return explain(err)
	}
	if pod != nil && !b.isOurs(pod) {
		b.foreign = "pod " + pod.Name
		return b.errForeign()
	}
	b.pod = pod
	return nil
}

// awaitPod ends in the cluster's own events if the time runs out.
func (b *box) awaitPod(ctx context.Context, problem string, done func() bool) error {
	begun := time.Now()
	err := b.poll(ctx, b.startTimeout(), func() (bool, error) {
		err := b.readPod(ctx)
		return err == nil && done(), err
	})
	if !wait.Interrupted(err) || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return fmt.Errorf("its pod %s %s within %s%s", podName(b.name), problem, time.Since(begun).Round(time.Second), b.obstacles(context.WithoutCancel(ctx)))
}

func (b *box) awaitNoClaim(ctx context.Context) error {
	err := b.poll(ctx, b.startTimeout(), func() (bool, error) {
		claim, err := b.api.Claims.Get(ctx, b.claim.Name)
		return err == nil && (claim == nil || claim.UID != b.claim.UID), explain(err)
	})
	if err != nil {
		return fmt.Errorf("its volume claim %s has not gone (%w). See what still uses it with: kubectl describe pvc %[1]s", b.claim.Name, err)
	}
	b.claim = nil
	return nil
}

// awaitReady lets the probe learn what an apply knows, so that the next plan need not enter the pod.
func (b *box) awaitReady(ctx context.Context) {
	_ = b.poll(ctx, time.Minute, func() (bool, error) {
		err := b.readPod(ctx)
		return b.ready(), err
	})
}
