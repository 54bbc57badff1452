package kubeapi

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

// Objects are those of one kind.
type Objects[T any, Object interface {
	*T
	metav1.Object
	runtime.Object
}] struct{ endpoint }

type endpoint struct {
	client              *rest.RESTClient
	namespace, resource string
}

func (e endpoint) request(method string) *rest.Request {
	return e.client.Verb(method).Namespace(e.namespace).Resource(e.resource)
}

// isGone does not take the 404 of a proxy for the server's own word.
func isGone(err error) bool {
	status, is := errors.AsType[*apierrors.StatusError](err)
	return is && apierrors.IsNotFound(status) && !apierrors.IsUnexpectedServerError(status)
}

func (o Objects[T, Object]) send(ctx context.Context, request *rest.Request) (Object, error) {
	answer := Object(new(T))
	if err := request.Do(ctx).Into(answer); err != nil {
		return nil, err
	}
	return answer, nil
}

// Get gives nil if the server says that there is no such object.
func (o Objects[T, Object]) Get(ctx context.Context, name string) (Object, error) {
	found, err := o.send(ctx, o.request(http.MethodGet).Name(name))
	if isGone(err) {
		return nil, nil
	}
	return found, err
}

// Save creates an object, or updates one that has come from the server. It gives the server's copy.
func (o Objects[T, Object]) Save(ctx context.Context, object Object) (Object, error) {
	if object.GetResourceVersion() == "" {
		return o.send(ctx, o.request(http.MethodPost).Body(object))
	}
	return o.send(ctx, o.request(http.MethodPut).Name(object.GetName()).Body(object))
}

// Delete removes this very object, and no later one of its name.
func (o Objects[T, Object]) Delete(ctx context.Context, object Object) error {
	options := &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(object.GetUID()))}
	if err := o.request(http.MethodDelete).Name(object.GetName()).Body(options).Do(ctx).Error(); !isGone(err) {
		return err
	}
	return nil
}

// List reads every page.
func (o Objects[T, Object]) List(ctx context.Context, options metav1.ListOptions) (all []Object, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return o.request(http.MethodGet).VersionedParams(&options, runtime.NewParameterCodec(scheme())).Do(ctx).Get()
	})
	err = pages.EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
		all = append(all, item.(Object))
		return nil
	})
	return all, err
}
