//! The results that can be asked for.

use std::str::FromStr;

use hitcube_core::Error;
use serde::{Deserialize, Serialize};

use crate::Convention;

macro_rules! fields {
    ($($(#[$doc:meta])* $field:ident $name:literal [$($column:literal),*],)*) => {
        /// A result for each point. λ1 ≥ λ2 ≥ λ3 are the tensor's eigenvalues, and T their sum.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Field {
            $($(#[$doc])* #[serde(rename = $name)] $field,)*
        }

        impl Field {
            /// Every field, in the order of the output's columns.
            pub const ALL: &[Self] = &[$(Self::$field),*];

            /// The name that configs and flags know it by.
            pub fn name(self) -> &'static str {
                match self { $(Self::$field => $name,)* }
            }

            /// The names of its columns of floats.
            pub const fn column_names(self) -> &'static [&'static str] {
                match self { $(Self::$field => &[$($column),*],)* }
            }
        }
    };
}

fields! {
    /// The number of neighbours, with the point itself.
    Neighbours "neighbours" [],
    /// The tensor's six components.
    Tensor "tensor" ["xx", "xy", "yy", "xz", "yz", "zz"],
    /// λ1, λ2 and λ3.
    Eigenvalues "eigenvalues" ["eigenvalue1", "eigenvalue2", "eigenvalue3"],
    /// Their unit eigenvectors, each turned up.
    Eigenvectors "eigenvectors" ["e1x", "e1y", "e1z", "e2x", "e2y", "e2z", "e3x", "e3y", "e3z"],
    /// The third eigenvector, turned up or to the viewpoint.
    Normal "normal" ["nx", "ny", "nz"],
    /// Westin's shape factors: (λ1 - λ2)/T, 2(λ2 - λ3)/T and 3λ3/T.
    Westin "westin" ["westin_linear", "westin_planar", "westin_spherical"],
    /// (λ1 - λ2)/λ1.
    Linearity "linearity" ["linearity"],
    /// (λ2 - λ3)/λ1.
    Planarity "planarity" ["planarity"],
    /// λ3/λ1.
    Sphericity "sphericity" ["sphericity"],
    /// (λ1 - λ3)/λ1.
    Anisotropy "anisotropy" ["anisotropy"],
    /// The cube root of λ1 λ2 λ3.
    Omnivariance "omnivariance" ["omnivariance"],
    /// -Σ λ ln λ, with λ in the square of the cloud's unit.
    Eigenentropy "eigenentropy" ["eigenentropy"],
    /// λ3/T.
    SurfaceVariation "surface_variation" ["surface_variation"],
    /// T.
    EigenvalueSum "eigenvalue_sum" ["eigenvalue_sum"],
    /// λ1/T.
    Pca1 "pca1" ["pca1"],
    /// λ2/T.
    Pca2 "pca2" ["pca2"],
    /// 1 - |nz|.
    Verticality "verticality" ["verticality"],
    /// -Σ a ln a, with a = λ/T.
    NormalisedEigenentropy "normalised_eigenentropy" ["normalised_eigenentropy"],
    /// The square root of λ1.
    Length "length" ["length"],
    /// The fourth root of λ1 λ2.
    Surface "surface" ["surface"],
    /// The distance from the point to the best plane through its other neighbours.
    Roughness "roughness" ["roughness"],
    /// The neighbours over the area of the neighbourhood's disc.
    SurfaceDensity "surface_density" ["surface_density"],
    /// The neighbours over the volume of its ball.
    VolumeDensity "volume_density" ["volume_density"],
    /// The neighbours' greatest z less their least.
    HeightRange "height_range" ["height_range"],
    /// The mean distance to the other neighbours.
    MeanDistance "mean_distance" ["mean_distance"],
    /// The distance to the farthest neighbour.
    KthDistance "kth_distance" ["kth_distance"],
}

impl Field {
    /// Whether it is NaN for a neighbourhood without a shape.
    #[doc(hidden)]
    pub fn needs_eigenvalues(self) -> bool {
        FieldSet::SOLVED.meets(FieldSet::of(&[self]))
    }

    /// Whether its values lie between -1.2 and 1.2, whatever the cloud's unit.
    #[doc(hidden)]
    pub fn is_ratio(self, convention: Convention) -> bool {
        use Field::*;
        match self {
            SurfaceVariation => convention != Convention::Pdal,
            Eigenentropy => convention == Convention::Pgeof,
            Eigenvectors | Normal | Westin | Linearity | Planarity | Sphericity | Anisotropy => {
                true
            }
            Pca1 | Pca2 | Verticality | NormalisedEigenentropy => true,
            _ => false,
        }
    }
}

impl FromStr for Field {
    type Err = Error;

    /// Takes any letter case, and hyphens for underscores.
    fn from_str(name: &str) -> Result<Self, Error> {
        let tidy = name
            .trim()
            .to_lowercase()
            .replace('-', "_")
            .replace("neighbors", "neighbours")
            .replace("normalized", "normalised");
        let is_named =
            |field: &Self| [Some(&*tidy), tidy.strip_suffix('s')].contains(&Some(field.name()));
        Self::ALL.iter().copied().find(is_named).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|field| field.name()).collect();
            Error::config("fields", format!("has {name}, and may have {}", names.join(", ")))
        })
    }
}

/// A set of fields, as kernels take it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct FieldSet(pub u32);

impl FieldSet {
    pub const fn of(fields: &[Field]) -> Self {
        match fields {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    /// The fields from `first` to `last`.
    pub const fn from_to(first: Field, last: Field) -> Self {
        Self((2 << last as u32) - (1 << first as u32))
    }

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The fields that need more sums than the tensor's.
    pub const SPREAD: Self =
        Self::of(&[Field::Roughness, Field::HeightRange, Field::MeanDistance, Field::KthDistance]);
    /// The fields that need eigenvalues, and those that also need eigenvectors.
    pub const SOLVED: Self = Self::from_to(Field::Eigenvalues, Field::Surface);
    pub const DIRECTED: Self = Self::of(&[Field::Eigenvectors, Field::Normal, Field::Verticality]);

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Field> {
        Field::ALL.iter().copied().filter(move |&field| self.meets(Self::of(&[field])))
    }

    /// The position in a row of the first column of `field`.
    pub fn column_of(self, field: Field) -> Option<usize> {
        let before = Self(self.0 & (Self::of(&[field]).0 - 1));
        self.meets(Self::of(&[field])).then(|| before.width())
    }

    /// The floats in a row.
    pub fn width(self) -> usize {
        self.iter().map(|field| field.column_names().len()).sum()
    }
}

impl FromIterator<Field> for FieldSet {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(fields.into_iter().fold(0, |set, field| set | Self::of(&[field]).0))
    }
}
