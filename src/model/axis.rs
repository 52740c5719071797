//! The small closed sets that describe a run.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Declares an enum that is spelled the same, in kebab case, in flags, files and messages.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, ValueEnum)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum $name { $($(#[$variant_doc])* $variant),+ }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
            }
        }
    };
}

spelled! {
    /// How much of a stack a run can see.
    Depth {
        /// The files alone, with no cluster
        Manifests,
        /// A real API server, on which nothing of the stack runs
        Api,
        /// A cluster that runs the stack's pods
        Pods,
    }
}

spelled! {
    /// Where the cluster comes from.
    ProviderKind {
        /// etcd, the API server and the controller manager as child processes; no pods run
        ControlPlane,
        /// The same with a kubelet and containerd, in namespaces of its own; needs root
        Native,
        /// A kind cluster; needs kind and Docker
        Kind,
        /// k3s in a container; needs Docker
        K3s,
        /// A cluster that exists already
        Kubeconfig,
    }
}

impl ProviderKind {
    pub(crate) fn depth(self) -> Depth {
        if self == Self::ControlPlane { Depth::Api } else { Depth::Pods }
    }
}

spelled! {
    /// The rules that the cluster holds pods to.
    #[derive(Default)]
    Profile {
        /// Kubernetes as it comes
        #[default]
        Default,
        /// The Pod Security standard "restricted"
        Restricted,
        /// OpenShift's restricted-v2 constraint, privileged low ports and owner-reference enforcement
        Openshift,
    }
}

spelled! {
    /// How manifests reach the cluster.
    ApplyMode {
        /// As `kubectl apply --server-side`; a conflict is reported, then forced
        ServerSide,
        /// With the real `kubectl apply`
        ClientSide,
        /// As `kubectl create`: an object that exists is refused
        Create,
    }
}

spelled! {
    /// One part of a run, in the order in which they happen.
    Phase {
        /// Reading and rendering the inputs
        Render,
        /// Starting the cluster
        Provision,
        /// Installing what the stack takes for granted
        Given,
        /// Installing the previous release
        Previous,
        /// Installing the stack over the previous release
        Upgrade,
        /// Installing the stack
        Install,
        /// The suite's `setup` steps
        Setup,
        /// The suite's scenarios
        Scenarios,
        /// Calling webhooks and looking into pods
        Probe,
        /// Running the charts' own tests
        HelmTest,
        /// Installing the stack a second time
        Reinstall,
        /// Comparing the resources with their snapshots
        Snapshot,
        /// Restarting pods, renewing certificates and deleting objects
        Resilience,
        /// Going back to the previous release
        Rollback,
        /// Removing the stack
        Uninstall,
    }
}

spelled! {
    /// How sure and how grave a finding is.
    Severity {
        /// A risk, or a fault that healed by itself
        Warning,
        /// A failure that was observed or is certain
        Error,
    }
}
