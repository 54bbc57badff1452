package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/klog/v2"
)

// requestTimeout bounds the wait for a server that has gone silent.
const requestTimeout = 30 * time.Second

var scheme = sync.OnceValue(func() *runtime.Scheme {
	// The library's own log would land in the output of a user's command.
	klog.SetLogger(logr.Discard())
	s := runtime.NewScheme()
	// The types of one release of the API cannot collide.
	_ = errors.Join(corev1.AddToScheme(s), appsv1.AddToScheme(s), authorizationv1.AddToScheme(s))
	return s
})

// Client is safe for concurrent use.
type Client struct {
	StatefulSets Objects[appsv1.StatefulSet, *appsv1.StatefulSet]
	Pods         Objects[corev1.Pod, *corev1.Pod]
	Claims       Objects[corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaim]
	ConfigMaps   Objects[corev1.ConfigMap, *corev1.ConfigMap]
	Events       Objects[corev1.Event, *corev1.Event]

	namespace     string
	config        *rest.Config
	core, reviews *rest.RESTClient
}

// Open reads the kubeconfig as kubectl does, and connects to nothing.
func Open(address Address, userAgent string) (*Client, error) {
	codecs := serializer.NewCodecFactory(scheme()).WithoutConversion()
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: address.Context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no kubeconfig with a current context, and this is no pod with an account: set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("%w. See `kubectl config get-contexts`", err)
	}
	// The server throttles for itself, and the library waits when it is told to.
	config.QPS, config.Timeout, config.UserAgent, config.WarningHandler, config.NegotiatedSerializer = -1, requestTimeout, userAgent, rest.NoWarnings{}, codecs
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	group := func(path string, version schema.GroupVersion) *rest.RESTClient {
		own := *config
		own.APIPath, own.GroupVersion = path, &version
		client, failure := rest.RESTClientForConfigAndClient(&own, transport)
		err = errors.Join(err, failure)
		return client
	}
	c := &Client{namespace: address.Namespace, config: config, core: group("/api", corev1.SchemeGroupVersion), reviews: group("/apis", authorizationv1.SchemeGroupVersion)}
	c.StatefulSets.endpoint = endpoint{group("/apis", appsv1.SchemeGroupVersion), c.namespace, "statefulsets"}
	c.Pods.endpoint = endpoint{c.core, c.namespace, "pods"}
	c.Claims.endpoint = endpoint{c.core, c.namespace, "persistentvolumeclaims"}
	c.ConfigMaps.endpoint = endpoint{c.core, c.namespace, "configmaps"}
	c.Events.endpoint = endpoint{c.core, c.namespace, "events"}
	return c, err
}

// Server is the host and port of the API server.
func (c *Client) Server() string { return c.core.Get().URL().Host }

// Namespace is the one that the client works in.
func (c *Client) Namespace(ctx context.Context) (*corev1.Namespace, error) {
	found := &corev1.Namespace{}
	return found, c.core.Get().Resource("namespaces").Name(c.namespace).Do(ctx).Into(found)
}

// May reports whether this client may do something in its namespace.
func (c *Client) May(ctx context.Context, what authorizationv1.ResourceAttributes) (bool, error) {
	what.Namespace = c.namespace
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &what}}
	err := c.reviews.Post().Resource("selfsubjectaccessreviews").Body(review).Do(ctx).Into(review)
	return review.Status.Allowed, err
}

// LastLine is that of a container's log.
func (c *Client) LastLine(ctx context.Context, pod, container string) ([]byte, error) {
	options := &corev1.PodLogOptions{Container: container, TailLines: new(int64(1)), LimitBytes: new(int64(64 << 10))}
	return c.Pods.request(http.MethodGet).Name(pod).SubResource("log").VersionedParams(options, runtime.NewParameterCodec(scheme())).DoRaw(ctx)
}

// Exec runs a command in a container. The command goes into the cluster's audit log, and its streams do not.
func (c *Client) Exec(ctx context.Context, pod, container string, command []string, stdin io.Reader, stdout, stderr io.Writer) error {
	options := &corev1.PodExecOptions{Container: container, Command: command, Stdin: true, Stdout: true, Stderr: true}
	url := c.Pods.request(http.MethodGet).Name(pod).SubResource("exec").VersionedParams(options, runtime.NewParameterCodec(scheme())).Timeout(0).URL()
	executor, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: stderr})
}
