# images/agent.yaml as a careful user would write it: what changes least comes first, and no cache stays in a layer.
FROM scratch AS micromamba
ARG CONDA_CHANNEL
ADD --unpack=true ${CONDA_CHANNEL}/linux-64/micromamba-2.9.0-0.tar.bz2 /

FROM base
ARG DEBIAN_FRONTEND=noninteractive PACKAGES
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates sudo docker.io docker-compose iptables $PACKAGES \
 && rm -rf /var/lib/apt/lists/*
RUN userdel --remove ubuntu \
 && useradd --uid 1000 --create-home --shell /bin/bash --groups docker agent \
 && echo 'agent ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/agent \
 && install -d -o agent -g agent /workspace

ARG CONDA_CHANNEL NODE UV
RUN --mount=from=micromamba,target=/mnt \
    /mnt/bin/micromamba create --yes --quiet --root-prefix /tmp/conda --override-channels --channel "$CONDA_CHANNEL" \
      --prefix /opt/conda "nodejs==$NODE" "uv==$UV" \
 && rm -rf /tmp/conda /root/.cache
ENV PATH=/opt/tools/bin:/opt/conda/bin:$PATH

ARG NPM_CONFIG_REGISTRY NPM_CONFIG_AUDIT=false NPM_CONFIG_UPDATE_NOTIFIER=false PNPM BUN OPENCODE
RUN npm install --global --prefix /opt/tools "pnpm@$PNPM" "@oven/bun-linux-x64-baseline@$BUN" "opencode-linux-x64-baseline@$OPENCODE" \
 && ln -sf /opt/tools/lib/node_modules/@oven/bun-*/bin/bun /opt/tools/lib/node_modules/opencode-*/bin/opencode /opt/tools/bin/ \
 && rm -rf /root/.npm
RUN npm install --ignore-scripts --prefix /home/agent/.config/opencode "@opencode-ai/plugin@$OPENCODE" \
 && chown -R agent:agent /home/agent/.config \
 && rm -rf /root/.npm

COPY runtime /app/runtime
USER agent
WORKDIR /workspace
