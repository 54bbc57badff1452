package recipe

import "github.com/msb-terraform/terraform-provider-msb/internal/image/spec"

func (b builder) docker() part {
	tool := b.image.Tools.Docker
	if tool == nil {
		return part{}
	}
	engine := "docker.io"
	if tool.Version != "" {
		engine += "=" + tool.Version
	}
	label := Label{"install docker", "tools.docker"}
	install := b.aptInstall(label.Origin, engine, "iptables", "?docker-cli", "?docker-buildx", "?docker-compose-v2|docker-compose")
	install.Label = label
	join := &Run{Args: []string{"usermod", "--append", "--groups", "docker", spec.Agent}, User: "root", Dir: "/"}
	return part{
		system:   []Step{install, {Label: Label{"add the agent to the docker group", label.Origin}, Run: join}},
		layers:   []Step{guestCommand(label, "msb-start-docker")},
		programs: []string{"docker"},
	}
}
