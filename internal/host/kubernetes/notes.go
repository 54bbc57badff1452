package kubernetes

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
)

// note is a ConfigMap with the record of one image or one secret. Its record is zero until it has been saved.
type note[T validated] struct {
	object *corev1.ConfigMap
	record T
}

func (n note[T]) exists() bool { return n.object.ResourceVersion != "" }

func loadNote[T validated](ctx context.Context, c *Cluster, kind claim.Kind, id string) (n note[T], err error) {
	api, err := c.connect(ctx)
	if err != nil {
		return n, err
	}
	name := fmt.Sprintf("msb-%s-%s", kind, id)
	if n.object, err = api.ConfigMaps.Get(ctx, name); err != nil || n.object == nil {
		n.object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labelsOf(kind, id)}}
		return n, explain(err)
	}
	found, err := recordOn[T](n.object.ObjectMeta)
	if found != nil {
		n.record = *found
	} else if err == nil {
		err = fmt.Errorf("the ConfigMap %s was not made by this provider, so it is left alone", name)
	}
	return n, err
}

func listNotes[T validated](ctx context.Context, c *Cluster, kind claim.Kind, key string) (notes []note[T], err error) {
	api, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := api.ConfigMaps.List(ctx, allOf(kind, key))
	for _, object := range objects {
		// The resource that holds a damaged one reports it.
		if found, _ := recordOn[T](object.ObjectMeta); found != nil {
			notes = append(notes, note[T]{object, *found})
		}
	}
	return notes, explain(err)
}

// save follows a load, so the cluster has been reached.
func (n note[T]) save(ctx context.Context, c *Cluster) error {
	annotate(&n.object.ObjectMeta, n.record)
	_, err := c.api.ConfigMaps.Save(ctx, n.object)
	return explain(err)
}

func (n note[T]) delete(ctx context.Context, c *Cluster) error {
	if !n.exists() {
		return nil
	}
	return explain(c.api.ConfigMaps.Delete(ctx, n.object))
}
