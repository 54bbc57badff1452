package kubernetes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/pod"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

const (
	container = "msb"
	// resumeAnnotation reaches the next pod as pod.ResumeVariable.
	resumeAnnotation = "msb.terraform/resume"

	defaultRootDisk microvm.MiB = 4 << 10
	// Beside the guest's memory, msb and the monitor take ownMemory. Converting an image or writing a backup may take peakMemory.
	ownMemory  microvm.MiB = 256
	peakMemory microvm.MiB = 1024
)

var (
	// A StatefulSet's name has room for 52 characters, and fewer kinds of them than a sandbox's.
	fitsAName   = lexical.Pattern(`^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$`)
	notInAName  = lexical.Pattern(`[^a-z0-9]+`)
	errHasNoPod = errors.New("this build of the provider is no release, so no image has been published for its pods. " +
		"Push one with `make pod IMAGE=REFERENCE`, and name it in the provider: kubernetes = { image = \"REFERENCE\" }")
)

// objectName is that of a sandbox's StatefulSet and of its claim.
func objectName(sandbox string) string {
	if fitsAName().MatchString(sandbox) {
		return "msb-" + sandbox
	}
	return fmt.Sprintf("msb-%.32s-%.8s", notInAName().ReplaceAllString(strings.ToLower(sandbox), "-"), lexical.Key(sandbox))
}

func podName(sandbox string) string { return objectName(sandbox) + "-0" }

func quantity(size microvm.MiB) resource.Quantity {
	return *resource.NewQuantity(int64(size)<<20, resource.BinarySI)
}

// storageFor is the size of a claim. A disk that names no size keeps the one that it has.
func (s Settings) storageFor(wanted spec.Spec, has microvm.MiB) microvm.MiB {
	return cmp.Or(wanted.RootDisk, has, defaultRootDisk) + wanted.DockerDisk + s.extraStorage
}

// setFor has no replicas. The controller replaces no pod by itself, because only an apply may end an agent's processes.
func (s Settings) setFor(wanted spec.Spec) appsv1.StatefulSetSpec {
	labels := labelsOf(claim.Sandbox, objectName(wanted.Name))
	return appsv1.StatefulSetSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels}, RevisionHistoryLimit: new(int32(0)),
		PodManagementPolicy: appsv1.ParallelPodManagement, UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: s.podFor(wanted)},
	}
}

func (s Settings) podFor(wanted spec.Spec) corev1.PodSpec {
	p := corev1.PodSpec{
		Containers: []corev1.Container{s.containerFor(wanted)}, NodeSelector: s.nodeSelector, Tolerations: s.tolerations,
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(pod.Grace / time.Second)),
		// A VM outlives the msb that starts it, and the pod's own first process then reaps it.
		ShareProcessNamespace: new(true),
	}
	mount := func(name, path string, source corev1.VolumeSource) {
		p.Volumes = append(p.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		p.Containers[0].VolumeMounts = append(p.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
	}
	mount("store", pod.Claim, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: objectName(wanted.Name)}})
	mount("home", pod.Home, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mount("tmp", "/tmp", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	var keys, logins []corev1.VolumeProjection
	for _, path := range wanted.KubernetesKeys() {
		name, key := path.Parts()
		keys = append(keys, projection(name, key, string(path)))
	}
	for i, name := range s.pullSecrets {
		p.ImagePullSecrets = append(p.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		logins = append(logins, projection(name, corev1.DockerConfigJsonKey, fmt.Sprint(i, ".json")))
	}
	if keys != nil {
		mount("secrets", strings.TrimSuffix(secret.KubernetesDir, "/"), corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: keys}})
	}
	if logins != nil {
		mount("logins", pod.Logins, corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: logins}})
	}
	return p
}

// projection is optional, because a Secret that has gone must not keep a destroy from saving the work.
func projection(name, key, path string) corev1.VolumeProjection {
	return corev1.VolumeProjection{Secret: &corev1.SecretProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: name}, Items: []corev1.KeyToPath{{Key: key, Path: path}}, Optional: new(true),
	}}
}

func (s Settings) containerFor(wanted spec.Spec) corev1.Container {
	// The guest can grow to its maximum with no restart, so the pod asks for that.
	resources := func(cpus int, memory microvm.MiB) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewQuantity(int64(wanted.MaxCPUs+cpus), resource.DecimalSI), corev1.ResourceMemory: quantity(wanted.MaxMemory + memory),
			corev1.ResourceName(s.kvmResource): *resource.NewQuantity(1, resource.DecimalSI),
		}
	}
	field := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	probe := func(path string, seconds, failures int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(spec.ProbePort)}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: seconds, TimeoutSeconds: 10, FailureThreshold: failures}
	}
	return corev1.Container{
		Name: container, Image: s.image, Command: []string{pod.Program, pod.Command, wanted.Name},
		Env: []corev1.EnvVar{
			{Name: "HOME", Value: pod.Home}, {Name: "MSB_HOME", Value: pod.Store},
			field(pod.NameVariable, "metadata.name"), field(pod.ResumeVariable, "metadata.annotations['"+resumeAnnotation+"']"),
		},
		Resources:    corev1.ResourceRequirements{Requests: resources(0, ownMemory), Limits: resources(1, peakMemory)},
		StartupProbe: probe(pod.StartedPath, 1, 600), ReadinessProbe: probe(pod.ReadyPath, 2, 1),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		// Most device plugins leave /dev/kvm to root, who needs no capability to open it.
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(0)), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}, SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// hashOf leaves out what changes in a sandbox's everyday life.
func hashOf(set appsv1.StatefulSetSpec) string {
	set = *set.DeepCopy()
	set.Replicas = nil
	delete(set.Template.Annotations, resumeAnnotation)
	text, _ := json.Marshal(set) // plain data cannot fail
	return lexical.Key(string(text))
}
