//! The part of a profile that only the API server's command line can set.

use crate::model::Profile;

/// The names and values of the flags that an API server needs under this profile.
pub fn api_server_flags(profile: Profile) -> Vec<(&'static str, &'static str)> {
    match profile {
        // kubeadm and k3s enable NodeRestriction by this same flag, which ours replaces.
        Profile::Openshift => {
            vec![("enable-admission-plugins", "NodeRestriction,OwnerReferencesPermissionEnforcement")]
        }
        Profile::Default | Profile::Restricted => Vec::new(),
    }
}
