//! The part of the cluster's cache that one of the harness's own controllers reads.

use crate::{
    client::{ApiError, Cache, Feed, Kind},
    model::Objects,
};

pub struct Watched {
    pub cache: Cache,
    /// A custom kind is followed while its CRD is there, which takes [`Kind::CRD`] among them.
    pub kinds: Vec<Kind>,
}

impl Watched {
    pub fn objects(&self) -> Objects {
        self.cache.objects_of(|resource| self.kinds.iter().any(|kind| kind.matches(resource)))
    }

    pub async fn follow(&self, wanted: impl Fn(Kind) -> bool) -> Result<(), ApiError> {
        let kinds = || self.kinds.iter().copied().filter(|kind| wanted(*kind));
        let built_in = kinds().filter(|kind| !kind.is_custom()).map(|kind| Feed::whole(kind.resource("v1")));
        self.cache.follow(Vec::from_iter(built_in)).await?;
        let feed = |kind: Kind| {
            let crd = self.cache.get(&kind.definition()).filter(|crd| crd.has_condition("Established"))?;
            Some(Feed::whole(kind.resource(crd.served_versions().first()?)))
        };
        self.cache.follow(Vec::from_iter(kinds().filter_map(feed))).await
    }

    /// Catches up with all that was written to the chosen kinds. CRDs are dear to list, so their writer sees to them.
    pub async fn refresh(&self, wanted: impl Fn(Kind) -> bool) -> Result<(), ApiError> {
        self.follow(&wanted).await?;
        let kinds: Vec<_> = self.kinds.iter().filter(|kind| **kind != Kind::CRD && wanted(**kind)).collect();
        self.cache.catch_up(|resource| kinds.iter().any(|kind| kind.matches(resource))).await
    }
}
