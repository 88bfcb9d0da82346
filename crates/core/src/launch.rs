//! Launching a kernel whose teams share out items.

/// `launch!(engine, items, some_kernel(arguments))` launches a `#[cube(launch_unchecked)]`
/// kernel whose first parameter is a [`Work`](crate::team::Work) of `items`.
///
/// It must stand in an `unsafe` block that says why every index is in range.
#[macro_export]
macro_rules! launch {
    ($engine:expr, $items:expr, $kernel:ident $(::<$($generic:ty),+>)? ($($argument:expr),* $(,)?)) => {{
        let engine: &$crate::Engine = $engine;
        let $crate::Teams { cubes, units, work, .. } = $crate::EngineExt::teams(engine, $items);
        let client = $crate::EngineExt::client(engine);
        let _launching = $crate::EngineInternals::start_launch(engine);
        $kernel::launch_unchecked$(::<$($generic),+>)?(client, cubes, units, work, $($argument),*)
    }};
}

/// [`launch!`], for a kernel with a number of lanes `N: Size`, which is set to the
/// engine's, or to one that is given before the items.
#[macro_export]
macro_rules! launch_with_lanes {
    ($engine:expr, $items:expr, $kernel:ident $(::<$($generic:ty),+>)? ($($argument:expr),* $(,)?)) => {
        $crate::launch_with_lanes!($engine, $crate::EngineExt::lanes($engine), $items, $kernel$(::<$($generic),+>)?($($argument),*))
    };
    ($engine:expr, $lanes:expr, $items:expr, $kernel:ident $(::<$($generic:ty),+>)? ($($argument:expr),* $(,)?)) => {{
        let engine: &$crate::Engine = $engine;
        let $crate::Teams { cubes, units, work, .. } = $crate::EngineExt::teams(engine, $items);
        let client = $crate::EngineExt::client(engine);
        let _launching = $crate::EngineInternals::start_launch(engine);
        $kernel::launch_unchecked$(::<$($generic),+>)?(client, cubes, units, $lanes, work, $($argument),*)
    }};
}
