//! How a road's fit ended.

/// Whether a road was fitted, and if not, why. The first cause counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Status {
    /// It was fitted, and passed the cuts.
    Ok,
    /// A cell, a hit or a layer that it names does not exist.
    BadIndex,
    /// It has fewer than three hits, or they measure too few coordinates.
    TooFewHits,
    /// It has more than [`Candidates::MAX_HITS`](crate::Candidates::MAX_HITS).
    TooManyHits,
    /// A hit's position, frame or axes are not finite, or are past the limits of [`Hit`](crate::Hit).
    BadHit,
    /// A hit's covariance is not positive definite, or is past those limits.
    BadVariance,
    /// Two of its hits are at one place.
    CoincidentHits,
    /// The track runs away from the next hit's plane.
    TurnedBack,
    /// The track misses the next hit's plane, or meets it at more than 87 degrees.
    TooSteep,
    /// The track loses all its energy, or is below 10 MeV.
    Stopped,
    /// Rounding has left a covariance that is not positive definite.
    NotPositive,
    /// A result is infinite or NaN.
    NotFinite,
    /// It was fitted, but a hit is past [`Cuts::hit_chi2`](crate::Cuts::hit_chi2).
    HitChi2Cut,
    /// It was fitted, but is past [`Cuts::chi2_per_ndf`](crate::Cuts::chi2_per_ndf).
    Chi2Cut,
    /// It was fitted, but is past [`Cuts::qpt`](crate::Cuts::qpt).
    QptCut,
}

impl Status {
    /// All statuses.
    pub const ALL: &[Self] = &[
        Self::Ok,
        Self::BadIndex,
        Self::TooFewHits,
        Self::TooManyHits,
        Self::BadHit,
        Self::BadVariance,
        Self::CoincidentHits,
        Self::TurnedBack,
        Self::TooSteep,
        Self::Stopped,
        Self::NotPositive,
        Self::NotFinite,
        Self::HitChi2Cut,
        Self::Chi2Cut,
        Self::QptCut,
    ];

    /// What tables call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::BadIndex => "bad_index",
            Self::TooFewHits => "too_few_hits",
            Self::TooManyHits => "too_many_hits",
            Self::BadHit => "bad_hit",
            Self::BadVariance => "bad_variance",
            Self::CoincidentHits => "coincident_hits",
            Self::TurnedBack => "turned_back",
            Self::TooSteep => "too_steep",
            Self::Stopped => "stopped",
            Self::NotPositive => "not_positive",
            Self::NotFinite => "not_finite",
            Self::HitChi2Cut => "hit_chi2_cut",
            Self::Chi2Cut => "chi2_cut",
            Self::QptCut => "qpt_cut",
        }
    }

    /// Whether the road has states and a χ². Those of any other are NaN.
    pub fn is_fitted(self) -> bool {
        matches!(self, Self::Ok | Self::HitChi2Cut | Self::Chi2Cut | Self::QptCut)
    }
}
