package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

// kvmPlugin gives a pod the emulated machine's KVM. Anywhere else it gives /dev/null in its place.
type kvmPlugin struct {
	deviceplugin.UnimplementedDevicePluginServer
}

func (kvmPlugin) GetDevicePluginOptions(context.Context, *deviceplugin.Empty) (*deviceplugin.DevicePluginOptions, error) {
	return &deviceplugin.DevicePluginOptions{}, nil
}

func (kvmPlugin) ListAndWatch(_ *deviceplugin.Empty, stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	var list deviceplugin.ListAndWatchResponse
	for i := range 8 {
		list.Devices = append(list.Devices, &deviceplugin.Device{ID: fmt.Sprint(i), Health: deviceplugin.Healthy})
	}
	err := stream.Send(&list)
	<-stream.Context().Done()
	return err
}

func (kvmPlugin) Allocate(context.Context, *deviceplugin.AllocateRequest) (*deviceplugin.AllocateResponse, error) {
	device := &deviceplugin.DeviceSpec{HostPath: "/dev/null", ContainerPath: "/dev/kvm", Permissions: "rw"}
	if os.Getenv("MSB_EMULATED_HOST") == "1" {
		device.HostPath = "/dev/kvm"
	}
	return &deviceplugin.AllocateResponse{ContainerResponses: []*deviceplugin.ContainerAllocateResponse{{Devices: []*deviceplugin.DeviceSpec{device}}}}, nil
}

func (c *Cluster) offerKVM() {
	dir := filepath.Join(c.Dir, "kubelet", "device-plugins")
	listener, err := net.Listen("unix", dir+"/kvm.sock")
	require.NoError(c.t, err)
	server := grpc.NewServer()
	deviceplugin.RegisterDevicePluginServer(server, kvmPlugin{})
	go func() { _ = server.Serve(listener) }()
	c.t.Cleanup(server.Stop)
	kubelet, err := grpc.NewClient("unix://"+dir+"/kubelet.sock", grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(c.t, err)
	defer kubelet.Close()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		_, err := deviceplugin.NewRegistrationClient(kubelet).Register(context.Background(),
			&deviceplugin.RegisterRequest{Version: deviceplugin.Version, Endpoint: "kvm.sock", ResourceName: KVMResource})
		assert.NoError(t, err)
	}, clusterPatience, time.Second)
}
