//! The launches of each search, in order.

use hitcube_core::{Buffer, Engine, EngineInternals, Result};
use tracing::debug_span;

use crate::data::device::{DeviceCloud, DeviceScale};
use crate::data::gridded::GridCloud;
use crate::data::treed::TreeCloud;
use crate::field::FieldSet;
use crate::kernels::grid::{self, Cells, Members};
use crate::kernels::tree::{self, DeviceLists, Index};
use crate::kernels::{Derivation, Real, face_viewpoints, propagate_normals};
use crate::{Config, Field};

/// One batch on its way to its `scales`.
pub struct Steps<'a> {
    pub engine: &'a Engine,
    pub config: &'a Config,
    pub input: &'a DeviceCloud,
    pub scales: &'a [DeviceScale],
}

impl Steps<'_> {
    /// `coordinates` has three columns to take differences of. The last of `radii` is the grid's.
    pub fn search_grid<F: Real>(
        &self,
        cloud: &GridCloud,
        coordinates: &Buffer<F::Stored>,
        radii: &[f64],
    ) -> Result<()> {
        let Self { engine, config, input: DeviceCloud { targets, .. }, .. } = *self;
        let order = engine.step(debug_span!("sort_points"), || grid::sort_points(engine, cloud))?;
        let cells =
            engine.step(debug_span!("find_cells"), || Cells::find(engine, cloud, &order))?;
        let points = engine.step(debug_span!("arrange_points"), || {
            grid::arrange_points::<F>(engine, cloud, coordinates, &order)
        })?;
        let is_plain = radii.len() == 1
            && !(targets.are_queries
                || cells.may_have_piles
                || config.field_set().meets(FieldSet::SPREAD));
        let sums = if is_plain {
            engine.step(debug_span!("sum_neighbours"), || {
                grid::sum_neighbours::<F>(cloud, &order, &points, &cells, config)
            })?
        } else {
            let members = engine.step(debug_span!("list_members"), || {
                Members::list(cloud, targets, &order, &cells)
            })?;
            engine.step(debug_span!("sum_within_radii"), || {
                grid::sum_within_radii::<F>(&points, &cells, &members, targets, radii, config)
            })?
        };
        engine.step(debug_span!("derive_features"), || {
            let derivation = Derivation { config, targets, grid: Some(cloud) };
            for (scale, output) in self.scales.iter().enumerate() {
                derivation.derive(&sums, scale, Some(radii[scale]), output);
            }
            Ok(())
        })?;
        self.face_viewpoints::<F>()
    }

    /// Gives the lists, if the config asks for them.
    pub fn search_tree<F: Real>(&self, cloud: &TreeCloud) -> Result<Option<DeviceLists>> {
        let Self { engine, config, input: DeviceCloud { targets, .. }, scales } = *self;
        let (ks, rows, fields) = (config.ks(), targets.positions.len(), config.field_set());
        let k = ks[ks.len() - 1];
        let order =
            engine.step(debug_span!("sort_along_curve"), || tree::sort_along_curve(cloud))?;
        let index =
            engine.step(debug_span!("build_tree"), || Index::build(cloud, targets, &order, k))?;
        drop(order);
        let lists = (config.lists || config.propagate)
            .then(|| DeviceLists::new(engine, rows, k))
            .transpose()?;
        let tried = Buffer::from_slice(engine, &ks)?;
        let summed = Buffer::from_slice(engine, &ks[ks.len() - scales.len()..])?;
        let needs_sums = lists.is_none() || fields.width() > 0 || scales.len() > 1;

        let slice = (engine.tuning().list_entries / (k as usize).max(4 * scales.len()))
            .next_multiple_of(1024);
        for first in (0..rows).step_by(slice) {
            let found = engine.step(debug_span!("search_tree"), || {
                tree::search_tree(&index, first..rows.min(first + slice), k, config.radius)
            })?;
            if config.best_k {
                self.step(debug_span!("choose_best_k"), || {
                    tree::choose_best_k(&index, &found, &tried)
                })?;
            }
            if let Some(lists) = &lists {
                let counts = &scales[scales.len() - 1].neighbours;
                self.step(debug_span!("write_lists"), || {
                    lists.fill(&index, &found, targets, counts)
                })?;
            }
            if needs_sums {
                let sums = engine.step(debug_span!("sum_nearest"), || {
                    tree::sum_nearest::<F>(
                        cloud,
                        &index,
                        &found,
                        &summed,
                        targets.are_queries,
                        config,
                    )
                })?;
                let derivation = Derivation { config, targets, grid: None };
                self.step(debug_span!("derive_features"), || {
                    scales
                        .iter()
                        .enumerate()
                        .for_each(|(scale, it)| derivation.derive(&sums, scale, None, it));
                })?;
            }
        }
        drop(index);
        let normals = fields.column_of(Field::Normal).filter(|_| config.propagate);
        if let Some((column, lists)) = normals.zip(lists.as_ref()) {
            let propagate = |scale| {
                propagate_normals::<F>(&cloud.points, &lists.indices, scale, column, fields.width())
            };
            engine
                .step(debug_span!("propagate_normals"), || scales.iter().try_for_each(propagate))?;
        }
        self.face_viewpoints::<F>()?;
        Ok(lists.filter(|_| config.lists))
    }

    fn face_viewpoints<F: Real>(&self) -> Result<()> {
        let fields = self.config.field_set();
        let Some((viewpoints, column)) =
            self.input.viewpoints.as_ref().zip(fields.column_of(Field::Normal))
        else {
            return Ok(());
        };
        self.step(debug_span!("face_viewpoints"), || {
            self.scales
                .iter()
                .for_each(|it| face_viewpoints::<F>(viewpoints, it, column, fields.width()));
        })
    }

    /// A step that allocates nothing.
    fn step(&self, span: tracing::Span, launch: impl FnOnce()) -> Result<()> {
        self.engine.step(span, || {
            launch();
            Ok(())
        })
    }
}
