# All that the provider and msbtf need in the namespace of the sandboxes:
#   kubectl apply --namespace agents -f role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: terraform-provider-msb}
rules:
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, create, update, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, configmaps], verbs: [get, list, create, update, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  # A stream to a pod begins with a GET, and from Kubernetes 1.35 on it takes the verb create too.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  # In a Role, the right to a namespace covers only the Role's own. The provider reads its ID, to notice if it has been made anew.
  - {apiGroups: [""], resources: [pods/log, namespaces], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: terraform}
---
# Add your own users or groups to the subjects.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: terraform-provider-msb}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: terraform-provider-msb}
subjects:
  - {kind: ServiceAccount, name: terraform}
